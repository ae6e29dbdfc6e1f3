/* What `record` tells the user, on stderr, while it runs and when it is done. */
#pragma once

#include "daemon/cli/session/session_options.h"
#include "daemon/record/pipeline.h"

void progress_show(const struct window *window, uint64_t lost, uint64_t elapsed);

/* @path is where @profile was written. */
void summary_print(const struct window *window, const struct pipeline *pipeline,
		   const struct profile *profile, const struct session_options *options);

/* Notes in @profile what its samples cannot show of a probe or of the waits. */
void counts_comment(struct profile *profile, const struct capture_counts *counts,
		    const struct capture_options *options);
