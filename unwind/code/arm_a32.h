/* The decoder of A32, the instruction set of 32-bit Arm in ARM state. */
#pragma once

#include "unwind/code/instruction.h"

void a32_decode(const struct span *code, uint64_t address, struct instruction *out);
