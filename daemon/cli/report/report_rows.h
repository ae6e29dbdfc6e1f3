/*
 * People paste a row of a report, such as `convert(int)` or `helper [other.c]`, into the
 * options that take patterns. The text that a row adds to a function's name depends on which other
 * functions the report has, so such a pattern can be applied only after all files are merged.
 */
#pragma once

#include "daemon/cli/report/report_options.h"

/* Tells whether any pattern may be such a row. */
bool patterns_may_name_rows(const struct report_options *options);

/*
 * Applies --focus, --ignore, --show and --hide. A pattern that has brackets and is a row's text
 * selects that row alone. The row may come from this report, or from one that selects more samples.
 * All patterns of --focus and --ignore are also matched against the names as the report shows them.
 */
int rows_select(struct profile **profile, const struct report_options *options);
