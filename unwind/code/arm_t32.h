/* The decoder of T32, the instruction set of 32-bit Arm in Thumb state. */
#pragma once

#include "unwind/code/instruction.h"

void t32_decode(const struct span *code, uint64_t address, struct instruction *out);
