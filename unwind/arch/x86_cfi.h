/* Corrects the CFI of x86-64 and i386 code; see arch.correct_interrupted_cfi. */
#pragma once

#include "unwind/code/search.h"
#include "unwind/code_location.h"
#include "unwind/row.h"

void x86_correct_cfi(struct analysis *analysis, const struct code_location *location,
		     struct row *row);
