/* Makes the pane of source and instructions that `report --source` adds to a flame graph. */
#pragma once

#include "daemon/cli/annotate/code_options.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/symbols/debug_dirs.h"

/*
 * Replaces `*format`, which must be the flame graph's, by one for which the loader keeps the
 * addresses of frames.
 */
int source_pane_prepare(const struct output_format **format);

/*
 * Returns markup for the end of the page's body, which the caller frees. `*profile` gets the lines
 * that it lacks, so the page must be made from it afterwards.
 */
char *source_pane_make(struct profile **profile, const struct code_options *options,
		       struct debug_dirs *debug_dirs);
