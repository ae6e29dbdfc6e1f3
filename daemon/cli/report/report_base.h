/* The comparison of `unspool report`: --base, --base-since and --base-until. */
#pragma once

#include "daemon/cli/report/report_input.h"

/*
 * Loads the base, and makes @input its difference from that, with notices of what could not be
 * compared.
 */
int report_base_subtract(struct report_input *input, const struct report_options *options);
