/* Walks the stack of an arm64 thread that has used SME. vector_length.h explains the method. */
#pragma once

#include "unwind/walk/state.h"

/* walk->vector_choices must be set. */
enum unwind_status walk_with_both_vector_lengths(struct walk *walk);
