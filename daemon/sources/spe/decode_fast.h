/*
 * The decoder's fast path, for a record that is whole in the scanner and has only the usual
 * packets.
 *
 * Nearly all records are like that. In the general path, the start of each packet depends on a
 * table lookup for the packet before it. Here each kind of packet has its own branch with a
 * constant size, so the CPU can run ahead on its prediction of the record's layout.
 * docs/benchmarks.md has the gain.
 */
#pragma once

#include "daemon/sources/spe/record.h"

/* @record must be empty. If this returns false, it is still empty and the scanner has not moved. */
bool spe_decode_fast(struct spe_scanner *scanner, struct spe_record *record);
