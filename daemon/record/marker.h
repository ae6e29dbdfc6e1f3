/* Markers are frames that stand for no code. Each says what is missing from a stack, and why. */
#pragma once

#include <stdbool.h>

#include "unwind/frame.h"
#include "unwind/status.h"

static inline bool frame_is_marker(const struct frame *frame)
{
	return frame->kind == FRAME_TRUNCATED || frame->kind == FRAME_NO_USER_STACK;
}

static inline struct frame truncation_marker(enum unwind_status reason)
{
	return (struct frame){ .address = reason, .kind = FRAME_TRUNCATED };
}

/* "[truncated: REASON]" or "[no user stack]". The caller frees it. */
char *marker_name(const struct frame *marker);
