/* Reads, selects and merges the profiles that `unspool report` is given, one at a time. */
#pragma once

#include "daemon/cli/report/input_facts.h"
#include "daemon/cli/report/report_range.h"

/* One side of a comparison, or all of a plain report. Starts as zeros. */
struct report_input {
	struct profile *profile;
	ARRAY(struct totals) totals; /* for each sample type, before the filter */
	size_t file_count;
	struct input_facts facts;

	/*
	 * In a comparison, counts of samples are scaled to this period. If it is 0, the first file
	 * sets it.
	 */
	int64_t period;
	bool is_recounted;
	struct shared_profiles shared;
};

/* @sources is one of the two in @options. */
int report_input_load(struct report_input *input, const struct report_sources *sources,
		      const struct report_options *options);
void report_input_deinit(struct report_input *input);

/*
 * If only @other has counts with fractions, gives @input the same unit, so that the two can merge.
 */
void report_input_match_unit(struct report_input *input, const struct profile *other);
