/* One half of the analysis: rows from the way on from a site, to its function's return. */
#pragma once

#include "unwind/code/analysis.h"

/* For a return address, @path starts as the call has left things. */
void path_at_site(const struct code_location *site, const struct span *code, struct path *path);

/*
 * If all paths from the site end in a computed jump, an earlier branch may lead elsewhere: to a
 * switch's default, say. So this moves @path back, over instructions that leave the frame alone and
 * run on into the site. What they wrote is lost. Returns whether it came to one that moves the
 * stack pointer.
 */
bool path_rewind(const struct code_location *site, const struct span *code, struct path *path);

/* Goes on with analysis->search to the next return that gives a row; see row_from_exit(). */
bool row_from_next_exit(struct analysis *analysis, struct row *row, bool *crossed_call);

/* Runs from @start to a return. Says in @crossed_call whether it had to trust a call to return. */
bool row_from_exit(struct analysis *analysis, const struct arch *arch, const struct span *code,
		   const struct path *start, struct row *row, bool *crossed_call);
