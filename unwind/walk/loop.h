/* The loop of a walk: it reports each frame, and chooses how to step to the caller. */
#pragma once

#include "unwind/walk/state.h"

/* Walks from the sampled frame. Each call starts again, and overwrites the frames. */
enum unwind_status walk_stack(struct walk *walk);
