/*
 * Prints a packet as a line of `perf report -D`. Scripts parse these lines, so they equal those of
 * Debian 12's perf 6.1 byte for byte, even where a later perf or the rows of rows.h say more.
 */
#pragma once

#include <stdio.h>

#include "daemon/sources/spe/packet.h"

void spe_listing_print(FILE *out, const struct spe_packet *packet, uint64_t offset);
