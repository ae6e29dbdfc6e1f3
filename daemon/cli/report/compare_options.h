/* The options of `unspool report` that choose the rows, and that scale and check a difference. */
#pragma once

#include "daemon/base/options.h"

struct compare_options {
	bool per_second;
	bool has_threshold;
	double threshold; /* of --fail-above, in percent */
};

/* These fill a struct compare_options and a struct top_options. */
extern const struct option_spec compare_option_table[], grain_option_table[];

/* Refuses the options that do not go together. */
int compare_options_check(const struct compare_options *options, bool has_base, bool normalizes);
