/* Corrections to the CFI of x86 code. Each is an arch.correct_interrupted_cfi. */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

void x86_64_correct_cfi(struct analysis *analysis, const struct code_location *location,
			struct row *row);
void i386_correct_cfi(struct analysis *analysis, const struct code_location *location,
		      struct row *row);
