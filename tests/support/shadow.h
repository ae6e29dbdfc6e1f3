/*
 * A shadow call stack: the truth about one single-stepped thread, from the calls, returns and
 * signals that it was seen to make. It never looks at unwind tables.
 *
 * An alternate signal stack must lie below the thread's own. Fibers are not followed.
 */
#pragma once

#include "daemon/base/intern.h"
#include "tests/support/native.h"

enum shadow_kind {
	SHADOW_CALL,
	SHADOW_TRAMPOLINE,  /* what a signal handler returns to */
	SHADOW_INTERRUPTED, /* what the trampoline returns to */
};

/* Where the thread goes on when the frame below this one ends. */
struct shadow_frame {
	uint64_t pc, sp;
	enum shadow_kind kind;
};

/* Starts as zeros. */
struct shadow {
	ARRAY(struct shadow_frame) frames; /* root first; the leaf is not among them */
	/* Each (pc, sp) that a call has returned to, and its stack then: longjmp goes back to one.
	 */
	struct intern places;
	ARRAY(struct shadow_return) returns;
};

void shadow_deinit(struct shadow *shadow);

/* The address by which a profile names the frame. */
static inline uint64_t shadow_address(const struct shadow_frame *frame)
{
	return frame->pc - (frame->kind == SHADOW_CALL);
}

/*
 * The thread has run an instruction of @kind, and now stands at @pc with @sp. Drops the frames that
 * it has left. Returns whether it left them by a jump, such as longjmp or a throw makes.
 */
bool shadow_leave(struct shadow *shadow, enum instruction_kind kind, uint64_t pc, uint64_t sp);
