/*
 * Rows for code that has no unwind table, from reading its instructions.
 *
 * Following a frame pointer blindly skips a caller in every prologue, epilogue and leaf, and makes
 * callers up where the register is in general use. So we run the code symbolically: from the
 * address on to a return, or from the function's entry to the address. That finds the frame record
 * where there is one, and the return address where there is none.
 *
 * The rows are marked as inferred, and the walk checks each return address that they yield.
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

/* How far back we look for the entry of a function that has no symbol. */
#define ANALYSIS_MAX_ENTRY_DISTANCE 4096

/* @known is the location's function, or NULL to ask the module. UNWIND_OK or UNWIND_NO_INFO. */
enum unwind_status analysis_find_row(struct analysis *analysis,
				     const struct code_location *location,
				     const struct function_range *known, struct row *row);

/* By the way from the function's entry alone. */
bool analysis_row_from_entry(struct analysis *analysis, const struct code_location *location,
			     const struct function_range *function, struct row *row);

/* Whether a call can follow with no change to the frame, so that a row for calls holds here too. */
bool analysis_frame_is_complete(struct analysis *analysis, const struct code_location *location,
				unsigned int cfa_base);
