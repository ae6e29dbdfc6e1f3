/* Steps that follow the chain of frame records, in code that has no usable row. */
#pragma once

#include "unwind/walk/state.h"

/* Leaves a frame of code that is in no file, such as a JIT's. */
enum unwind_status step_from_generated_code(struct walk *walk);

/* Leaves a frame by arch.row_without_frame_pointer, which must be set. */
enum unwind_status step_without_frame_pointer(struct walk *walk);
