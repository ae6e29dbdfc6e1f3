/* Walks the stack of an arm64 thread that has used SME. vector_length.h explains the method. */
#pragma once

#include "unwind/walk/state.h"

/* @ordinary and @streaming are the thread's two values of VG. */
enum unwind_status walk_with_both_vector_lengths(struct walk *walk, uint64_t ordinary,
						 uint64_t streaming);
