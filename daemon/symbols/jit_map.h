/*
 * Names generated code from a JIT's map: lines of "START SIZE NAME", the numbers hexadecimal. A JIT
 * reuses memory and only appends, so of the lines that cover an address the last one wins.
 */
#pragma once

#include "daemon/process/image.h"
#include "daemon/symbols/elf_symbols.h"

/* Of a larger map, we read this much at the end. */
#define MAX_JIT_MAP_SIZE (512 << 20)

/* Fills in @matches, which start empty. @addresses ascend. Returns how many lines are malformed. */
size_t jit_map_match(struct span text, const uint64_t *addresses, size_t count,
		     struct symbol_match *matches);

/* The same from the map of the anonymous @image, if it has one, with warnings. */
void jit_symbols_find(struct image *image, const uint64_t *addresses, size_t count,
		      struct symbol_match *matches);
