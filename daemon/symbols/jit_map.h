/*
 * Names generated code from a JIT's map: lines of "START SIZE NAME", the numbers hexadecimal.
 *
 * A JIT reuses memory and only appends to its map, so several lines may cover an address. Lines
 * have no times. Of those that were there before the first sample, the last one holds. If a later
 * line gives another name, a sample may have been of either, and the address is named
 * "[ambiguous]".
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/symbols/elf_symbols.h"

/* Only this much is read of a larger map, at its end. */
#define MAX_JIT_MAP_SIZE (512 << 20)

#define AMBIGUOUS_NAME "[ambiguous]"

/*
 * Fills in @matches, which start empty. The first @old_size bytes of @text are older than all
 * samples. @addresses ascend. Returns how many lines are malformed.
 */
size_t jit_map_match(struct span text, size_t old_size, const uint64_t *addresses, size_t count,
		     struct symbol_match *matches);

/*
 * Does the same with the map of the anonymous @image, and warns of its faults. No sample is older
 * than @since, in CLOCK_REALTIME. Returns whether the image has a map.
 */
bool jit_symbols_find(const struct image *image, uint64_t since, const uint64_t *addresses,
		      size_t count, struct symbol_match *matches);
