/*
 * The unwinder turns a thread's registers and stack bytes into a list of frames.
 *
 * It does no I/O and never logs. Threads may share modules, but not an unwinder. All input is
 * untrusted. Every frame is derived from the one before it, and a walk that does not reach the
 * outermost frame returns the reason.
 */
#pragma once

#include "unwind/frame.h"
#include "unwind/input.h"
#include "unwind/policy.h"

struct unwinder;

/* @policy may be NULL, for the default. */
struct unwinder *unwinder_new(const struct unwind_policy *policy);
void unwinder_free(struct unwinder *unwinder);

/* Faults in the memory of the caches now. Otherwise it grows page by page, over hours. */
void unwinder_populate(struct unwinder *unwinder);

/* An upper bound on the number of frames in a true stack of @stack_size bytes. */
static inline size_t unwind_frame_capacity(size_t stack_size)
{
	return stack_size / sizeof(uint32_t) + 64;
}

/* Stores at least one frame, leaf first. Returns UNWIND_COMPLETE, or why the walk ended early. */
enum unwind_status unwind(struct unwinder *unwinder, const struct unwind_input *input,
			  struct frame *frames, size_t capacity, size_t *count);
