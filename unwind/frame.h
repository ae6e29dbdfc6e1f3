/* One frame of a stack: its kind, the object that holds its code, and a position in that object. */
#pragma once

#include <stdint.h>

enum frame_kind {
	FRAME_NATIVE, /* user code, from a file or generated; the only kind that unwind() makes */
	FRAME_KERNEL,
	FRAME_INTERPRETED, /* `owner` is a function of a language, and `address` a line */
	FRAME_JIT,	   /* `owner` is a function in a jitdump, and `address` an offset in it */
	FRAME_JIT_PENDING, /* generated code whose function is not known yet; `owner` is a period */
	FRAME_TRUNCATED,   /* marks missing callers; `address` holds the reason */
	FRAME_NO_USER_STACK, /* marks a task that is exiting or in the middle of an exec */
};

/* Frames are hashed and compared as bytes, so the structure must have no padding. */
struct frame {
	/*
	 * The link-time address. It lies inside the call instruction, unless the frame was
	 * interrupted.
	 */
	uint64_t address;
	void *owner;   /* code_region.owner, or NULL if no region holds the address */
	uint64_t kind; /* enum frame_kind */
};
