/*
 * People paste a row of a report, such as `convert(int)` or `helper [other.c]`, into --focus and
 * --ignore. What a row adds to a function's name depends on which other functions the report has,
 * so such a pattern can only be applied once all files are merged.
 */
#pragma once

#include "daemon/cli/report/report_options.h"

/* Whether any pattern may stand for such a row. */
bool patterns_may_name_rows(const struct report_options *options);

/*
 * Applies --focus and --ignore to the names as they will be shown too. One that has brackets and
 * is a row, of this report or of one that selects more, stands for that row alone.
 */
int rows_select(struct profile **profile, const struct report_options *options);
