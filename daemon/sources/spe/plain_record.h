/*
 * The decoder's fast way, for a record that is whole in the scanner and has only usual packets.
 *
 * Nearly all are such, and taking them packet by packet costs several times as much: there, where a
 * packet starts depends on a table look-up for the one before. Here each kind has its own branch
 * with a constant size, so the processor runs ahead on its guess of the record's layout.
 */
#pragma once

#include "daemon/sources/spe/decoder.h"

/* @record must be empty. If this returns false it still is, and the scanner has not moved. */
bool spe_plain_record_take(struct spe_scanner *scanner, struct spe_record *record);
