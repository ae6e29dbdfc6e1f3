/* Reads, selects and merges the profiles that `unspool report` is given, one at a time. */
#pragma once

#include "daemon/cli/report_options.h"

/* Starts as zeros. */
struct report_input {
	struct profile *profile;
	ARRAY(struct totals) totals; /* for each sample type, before the filter */
	size_t file_count;
};

/* Logs a failure. */
int report_input_load(struct report_input *input, const struct report_sources *sources,
		      const struct report_options *options);
void report_input_deinit(struct report_input *input);
