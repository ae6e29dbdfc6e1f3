/* One half of the analysis: rows from the way on from a location, to its function's return. */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

/* Gives the row by which @path, which has just run a return, left its function. */
bool row_from_return(const struct arch *arch, const struct path *path, struct row *row);

/* For a return address, @path starts as the call has left things. */
void path_at_location(const struct code_location *location, const struct span *code,
		      struct path *path);

/*
 * If all paths from the location end in a computed jump, an earlier branch may lead elsewhere: to a
 * switch's default, say. So this moves @path back, over instructions that leave the frame alone and
 * run on into the location. What they wrote is lost. Returns whether it came to one that moves the
 * stack pointer.
 */
bool path_rewind(const struct code_location *location, const struct span *code, struct path *path);

/* Goes on with analysis->search to the next return that gives a row; see row_from_exit(). */
bool row_from_next_exit(struct analysis *analysis, struct row *row, bool *crossed_call);

/* Runs from @start to a return. Says in @crossed_call whether it had to trust a call to return. */
bool row_from_exit(struct analysis *analysis, const struct arch *arch, const struct span *code,
		   const struct path *start, struct row *row, bool *crossed_call);
