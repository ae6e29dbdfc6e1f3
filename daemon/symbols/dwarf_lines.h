/*
 * Finds the source lines and inlined functions at addresses. This runs in the DWARF worker.
 *
 * libdw's own lookups need .debug_aranges, which clang leaves out, and walk a unit again for each
 * address. This code passes once over the ranges of the units, and once over each unit that holds
 * an address.
 */
#pragma once

#include "daemon/base/bytes.h"

/* Takes @fd. source_lines.h describes the question and the answer. */
void dwarf_lines_find(int fd, const struct bytes *question, struct bytes *answer);
