/* Sums a profile's samples for the lines and addresses of the annotated functions. */
#pragma once

#include "daemon/views/annotation/annotator.h"

/*
 * A line's self time is that of the samples whose innermost frame is at that line, as in pprof. So
 * it leaves out inlined code, which has lines of its own. An address has the self time of all the
 * code that is inlined there. A line of a script also has that of its interpreter's frames.
 *
 * The samples of a difference's base are left out.
 */
void annotator_count(struct annotator *annotator);

/* Returns the cost of each of `stacks->names` by the same rules. The caller frees the array. */
struct cost *function_costs(const struct named_stacks *stacks);
