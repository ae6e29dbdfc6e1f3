/* What `record` tells the user, on stderr, while it runs and when it is done. */
#pragma once

#include "daemon/pipeline.h"

void progress_show(const struct pipeline *pipeline, uint64_t elapsed);

/* @path is where @profile was written. */
void summary_print(const struct pipeline *pipeline, const struct profile *profile,
		   const char *path);
