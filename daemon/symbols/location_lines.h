/* Combines what symbols, DWARF and a runtime's table say of an image's addresses into lines. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/symbols/go_symbols.h"
#include "daemon/symbols/source_lines.h"

/* What each source of names has found for some addresses of one image. */
struct findings {
	const uint64_t *addresses; /* borrowed */
	size_t count;
	struct symbol_match *symbols; /* for each address */
	struct source_lines lines;
	/* For each address. The name of the outermost frame has been moved to `symbols`. */
	struct go_frames *runtime_frames;
};

/* Starts with nothing found. */
struct findings findings_make(const uint64_t *addresses, size_t count);
void findings_deinit(struct findings *findings);

/*
 * Adds the functions to @profile, and returns the lines of each address in turn, innermost first.
 * Those of address i run from @starts[i] to @starts[i + 1], and there is at least one. The caller
 * frees the array.
 */
struct profile_line *location_lines_add(struct profile *profile, struct dwarf_worker *worker,
					struct symbol_files *files, const struct findings *findings,
					size_t *starts);
