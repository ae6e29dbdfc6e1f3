/*
 * Infers rows for code that has no unwind table, by reading its instructions.
 *
 * Following a frame pointer blindly skips a caller in every prologue, epilogue and leaf, and
 * invents callers where the register is in general use. So the analysis runs the code symbolically,
 * either from the address to a return, or from the function's entry to the address. That finds the
 * frame record if there is one, and the return address if there is not.
 *
 * The rows are marked as inferred, and the walk checks each return address that they yield.
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

/* How many bytes to search backwards for the entry of a function that has no symbol. */
#define ANALYSIS_MAX_ENTRY_DISTANCE 4096

/*
 * @known is the function around @location, or NULL to look it up in the module. Returns UNWIND_OK
 * or UNWIND_NO_INFO.
 */
enum unwind_status analysis_find_row(struct analysis *analysis,
				     const struct code_location *location,
				     const struct function_range *known, struct row *row);

/* Like analysis_find_row(), but uses only the path from the function's entry. */
bool analysis_row_from_entry(struct analysis *analysis, const struct code_location *location,
			     const struct function_range *function, struct row *row);

/*
 * Whether a call can follow @location without any change to the frame. If so, a row that holds at
 * the function's calls holds here too.
 */
bool analysis_frame_is_complete(struct analysis *analysis, const struct code_location *location,
				unsigned int cfa_base);
