/* What `record` tells the user, on stderr, while it runs and when it is done. */
#pragma once

#include "daemon/record/pipeline.h"

void progress_show(const struct tally *tally, uint64_t lost, uint64_t elapsed);

/* @path is where @profile was written. @registers may be NULL. */
void summary_print(const struct window *window, const struct register_stage *registers,
		   const struct profile *profile, const char *path);
