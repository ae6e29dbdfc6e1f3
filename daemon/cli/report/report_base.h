/* The comparison of `unspool report`: --base, --base-since and --base-until. */
#pragma once

#include "daemon/cli/report/report_input.h"

/*
 * Loads the base and subtracts it from the profile in @input. The profile gets a notice for
 * everything that makes the comparison less exact.
 */
int report_base_subtract(struct report_input *input, const struct report_options *options);
