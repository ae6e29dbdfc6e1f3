/* What `spe convert` and `spe record` make of a timeline: a profile, and a summary on stderr. */
#pragma once

#include "daemon/sources/spe/timeline.h"
#include "daemon/symbols/kallsyms.h"

/* Starts as zeros. */
struct spe_result {
	struct profile *profile;
	struct spe_function_list functions;
};

void spe_result_make(struct spe_result *result, const struct spe_timeline *timeline,
		     const struct spe_faults *faults, struct kallsyms *kallsyms, bool lines);
void spe_result_deinit(struct spe_result *result);

/* @path is where the profile was written. */
void spe_result_print(struct spe_result *result, const struct spe_timeline *timeline,
		      const char *path);
