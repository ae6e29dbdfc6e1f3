/*
 * Go's frames: rows from its table of frame sizes, and the way across the runtime's switches
 * between a goroutine's stack and the thread's own, the system stack.
 */
#pragma once

#include "unwind/code/analysis.h"
#include "unwind/tables/go/stacks.h"

enum unwind_status go_find_row(struct analysis *analysis, const struct code_location *site,
			       const struct go_function *function, struct row *row);

/*
 * row_step() for a row with a `go_switch`: if the frame has changed stacks, its caller is on the
 * one that it left. Updates @stacks for the frames further out.
 */
enum unwind_status go_switch_step(const struct row *row, const struct frame_state *frame,
				  struct go_stacks *stacks, struct registers *caller);
