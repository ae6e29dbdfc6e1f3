/* Makes the pane of source and instructions that `report --source` adds to a flame graph. */
#pragma once

#include "daemon/cli/annotate/code_options.h"
#include "daemon/profile/profile.h"
#include "daemon/symbols/debug_dirs.h"

/*
 * Returns markup for the end of the page's body, which the caller frees. `*profile` gets the lines
 * that it lacks, so the page must be made from it afterwards.
 */
char *source_pane_make(struct profile **profile, const struct code_options *options,
		       struct debug_dirs *debug_dirs);
