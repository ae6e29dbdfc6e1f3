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

/* Working memory, too large for a stack. Needs no initialisation. */
struct analysis {
	struct search search, callee_search;
};

/* @known is the site's function, or NULL to ask the module. UNWIND_OK or UNWIND_NO_INFO. */
enum unwind_status analysis_find_row(struct analysis *analysis, const struct code_location *site,
				     const struct function_range *known, struct row *row);

/* By the way from the function's entry alone. */
bool analysis_row_from_entry(struct analysis *analysis, const struct code_location *site,
			     const struct function_range *function, struct row *row);

/* Whether a call can follow with no change to the frame, so that a row for calls holds here too. */
bool analysis_frame_is_whole(struct analysis *analysis, const struct code_location *site,
			     unsigned int cfa_base);

/* Whether the site lies in the straight run of code at its module's entry point. */
bool location_is_entry_code(const struct code_location *site);

/*
 * The address after the module's entry code, if that is one straight run which ends with a call
 * that must not return, followed by a trap or a call of abort(). Otherwise 0.
 */
uint64_t entry_code_end(const struct module *module);

/* Starts a row that recovers the stack and frame pointers and the pc, and nothing else. */
void inferred_row_init(struct row *row, const struct arch *arch);

/* The row by which @path, which has just returned, did so. False if that is not known. */
bool row_from_return(const struct arch *arch, const struct path *path, struct row *row);
