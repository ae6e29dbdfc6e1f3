/* The DWARF worker's side of disassembly.h. */
#pragma once

#include "daemon/base/bytes.h"

void disassembler_run(const struct bytes *question, struct bytes *answer);
