/*
 * Finds the source lines and inlined functions at addresses. Runs in the reader.
 *
 * libdw's own look-ups need .debug_aranges, which clang leaves out, and walk a unit again for each
 * address. We pass once over the units' ranges, and once over each unit that has an address.
 */
#pragma once

#include "daemon/os/channel.h"

/* Takes @fd. source_lines.h describes the question and the answer. */
void dwarf_lines_find(int fd, const struct bytes *question, struct bytes *answer);
