/*
 * A row has parameters and qualifiers only while the report has another function of its name; see
 * function_rows.h. So a row that is pasted from one report may have another text in the next, which
 * selects other processes or another time. This finds the row by what its text says of the
 * function.
 */
#pragma once

#include "daemon/views/frames.h"

/*
 * For each of `frames->names`, whether @text describes that row. NULL if @text does not have the
 * form of a row of any function in the profile. The caller frees the array.
 */
bool *pasted_row_find(const struct frame_table *frames, const char *text);
