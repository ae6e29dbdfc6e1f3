/* The step through generated code that a language runtime knows. */
#pragma once

#include "unwind/walk/state.h"

/* Returns false, and changes nothing, if the runtime does not know the current frame. */
bool managed_step(struct walk *walk, enum unwind_status *status);
