/* What `record` tells the user, on stderr, while it runs and when it is done. */
#pragma once

#include "daemon/record/pipeline.h"

void progress_show(const struct window *window, uint64_t lost, uint64_t elapsed);

/* @path is where @profile was written. */
void summary_print(const struct window *window, const struct pipeline *pipeline,
		   const struct profile *profile, const char *path);
