/*
 * A row has parameters and qualifiers only while the report has another function of its name; see
 * function_rows.h. So a row that is pasted from one report may have another text in the next, which
 * selects other processes or another time. This finds the row by what its text says of the
 * function.
 */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * For each of `stacks->names`, whether @text describes that row. NULL if @text does not have the
 * form of a row of any function in the profile. The caller frees the array.
 */
bool *pasted_row_find(const struct named_stacks *stacks, const char *text);
