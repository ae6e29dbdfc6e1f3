/*
 * Finds the row that a user has pasted from another report.
 *
 * A row has parameters and qualifiers only if its report has another function of the same name; see
 * rows/function_rows.h. So the same function may have another text in a report that selects other
 * processes or another time. The row is therefore found by what its text says about the function.
 */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * Returns, for each of `stacks->names`, whether @text describes that row. Returns NULL if @text
 * does not have the form of a row of any function in the profile. The caller frees the array.
 */
bool *pasted_row_find(const struct named_stacks *stacks, const char *text);
