/* The comparison of `unspool report`: --base, --base-since and --base-until. */
#pragma once

#include "daemon/cli/report/report_input.h"

/*
 * Loads the base and subtracts it from the profile in @input. The profile gets a notice for
 * everything that makes the comparison less exact. If the sides are so unlike that --fail-above
 * cannot decide, `*obstacle` is set to a literal with the cause and the cure.
 */
int report_base_subtract(struct report_input *input, const struct report_options *options,
			 const char **obstacle);
