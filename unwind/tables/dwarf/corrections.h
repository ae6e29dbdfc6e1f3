/*
 * Corrects the rows of DWARF CFI where compilers and C libraries are known to get them wrong.
 *
 * Most CFI is written for exceptions, so it is sure to be right only at calls. Faults that belong
 * to one architecture are found by the hooks in struct arch.
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"
#include "unwind/tables/dwarf/entry.h"

/* Finds the row at @location, which @fde covers. Returns UNWIND_COMPLETE if it has no caller. */
enum unwind_status cfi_corrected_row(struct analysis *analysis,
				     const struct code_location *location, const struct fde *fde,
				     struct row *row);
