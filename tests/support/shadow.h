/*
 * A shadow call stack is the true stack of one single-stepped thread. It is built from the calls,
 * returns and signals that the thread was seen to make, and never from unwind tables.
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

/* Where the thread resumes when the callee of this frame returns. */
struct shadow_frame {
	uint64_t pc, sp;
	enum shadow_kind kind;
};

/* Starts as zeros. */
struct shadow {
	ARRAY(struct shadow_frame) frames; /* root first; the leaf is not among them */
	/*
	 * Each (pc, sp) that a call has returned to, with the stack at that time. longjmp() goes
	 * back to one of them.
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
 * Updates the stack after the thread has run an instruction of @kind and arrived at @pc with @sp.
 * Returns whether it left frames by a jump, as longjmp() or a throw does.
 */
bool shadow_leave(struct shadow *shadow, enum instruction_kind kind, uint64_t pc, uint64_t sp);
