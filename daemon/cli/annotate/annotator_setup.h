/* Prepares a loaded profile and an annotator, for `annotate` and for `report --source`. */
#pragma once

#include "daemon/cli/annotate/source_reader.h"

/*
 * Adds the lines and inlined functions that a profile lacks, as the daemon's do, from the programs
 * that are on this machine.
 */
void profile_add_local_lines(struct profile **profile, const struct code_options *options,
			     struct debug_dirs *debug_dirs);

/* @request must outlive the annotator. */
struct annotator annotator_make(const struct named_stacks *stacks,
				const struct source_request *request, struct debug_dirs *debug_dirs,
				size_t max_blocks);
