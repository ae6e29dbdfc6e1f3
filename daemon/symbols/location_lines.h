/* Turns what symbols, DWARF and Go's table say of an image's addresses into a profile's lines. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/symbols/go_symbols.h"
#include "daemon/symbols/source_lines.h"

/* What is known of an image's addresses. */
struct findings {
	size_t count;
	uint64_t *addresses;
	struct symbol_match *symbols;
	struct source_lines lines;
	struct go_frames *go; /* the outermost's name moves to `symbols` */
	bool has_go_lines;
	struct kernel_place *in_kernel; /* NULL for user space */
};

/*
 * Adds the functions to @profile, and returns the lines of each address in turn, innermost first.
 * Those of address i are from @starts[i] to @starts[i + 1]. @image may be NULL.
 */
struct profile_line *location_lines_add(struct profile *profile, struct dwarf_worker *reader,
					struct image *image, const struct findings *findings,
					size_t *starts);
