/* The step by a whole row. It is the slow path: most frames are left by a short rule. */
#pragma once

#include "unwind/walk/state.h"

/* Moves @walk to the caller of its current frame, and checks that this is progress. */
enum unwind_status general_step(struct walk *walk, const struct row *row);
