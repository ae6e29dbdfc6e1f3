/* One half of the analysis: infers rows from the paths between a location and a return. */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

/* Gives the row by which @path, which has just run a return, left its function. */
bool row_from_return(const struct arch *arch, const struct path *path, struct row *row);

/* Starts @path at @location. For a return address, it starts in the state after the call. */
void path_at_location(const struct code_location *location, const struct span *code,
		      struct path *path);

/*
 * If all paths from @location end in a computed jump, an earlier branch may lead to a return, for
 * example through a switch's default. So this moves @path backwards, over instructions that leave
 * the frame alone and fall through to the location. The registers that they write become unknown.
 * Returns whether it stopped at an instruction that moves the stack pointer.
 */
bool path_rewind(const struct code_location *location, const struct span *code, struct path *path);

/* Continues analysis->search to the next return that gives a row; see row_from_exit(). */
bool row_from_next_exit(struct analysis *analysis, struct row *row, bool *crossed_call);

/* Runs from @start to a return. Sets @crossed_call if the path assumes that a call returns. */
bool row_from_exit(struct analysis *analysis, const struct arch *arch, const struct span *code,
		   const struct path *start, struct row *row, bool *crossed_call);
