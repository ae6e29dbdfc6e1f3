/*
 * Infers rows in x86 functions that keep their stack pointer in an ordinary register while they
 * realign the stack. Hand-written vector code does that, such as the kernels of OpenBLAS:
 *
 *	mov %rsp, %rbx; sub $0x7080, %rsp; and $-4096, %rsp; ...; mov %rbx, %rsp; ...; ret
 */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

/* Returns false unless @location is between such a copy and the instruction that restores it. */
bool x86_realigned_row(struct analysis *analysis, const struct code_location *location,
		       struct row *row);

/*
 * Reuses such a row if only straight code that leaves the frame alone lies between. Samples reach
 * thousands of addresses in one kernel, and each analysis of it takes about a millisecond.
 */
bool x86_realigned_row_nearby(const struct analysis *analysis, const struct code_location *location,
			      struct row *row);
