/* A table of distinct frames that holds a reference to the owner of each. */
#pragma once

#include <assert.h>

#include "daemon/base/intern.h"
#include "daemon/binary/image.h"
#include "daemon/binary/jitdump/jitdump.h"
#include "daemon/runtimes/function.h"
#include "unwind/frame.h"

static inline void frame_ref(const struct frame *frame)
{
	if (frame->kind == FRAME_INTERPRETED) {
		runtime_function_ref(frame->owner);
	} else if (frame->kind == FRAME_JIT) {
		jit_function_ref(frame->owner);
	} else if (frame->kind == FRAME_JIT_PENDING) {
		struct jit_period *period = frame->owner;

		period->users++;
		image_ref(period->image);
	} else if (frame->owner) {
		image_ref(frame->owner);
	}
}

static inline void frame_unref(const struct frame *frame)
{
	if (frame->kind == FRAME_INTERPRETED) {
		runtime_function_unref(frame->owner);
	} else if (frame->kind == FRAME_JIT) {
		jit_function_unref(frame->owner);
	} else if (frame->kind == FRAME_JIT_PENDING) {
		struct jit_period *period = frame->owner;

		period->users--;
		image_unref(period->image);
	} else {
		image_unref(frame->owner);
	}
}

static inline uint32_t frame_table_add(struct intern *frames, const struct frame *frame)
{
	size_t known = intern_count(frames);
	uint32_t id = intern_add(frames, frame, sizeof(*frame));

	if (id == known)
		frame_ref(frame);
	return id;
}

/* All frames, by id. Their size is a multiple of 8, so the table stores them as an array. */
static inline const struct frame *frame_table_array(const struct intern *frames)
{
	static_assert(sizeof(struct frame) % sizeof(uint64_t) == 0, "keys are not padded");
	return (const struct frame *)frames->words.items;
}

static inline void frame_table_release(struct intern *frames)
{
	for (size_t i = 0; i < intern_count(frames); i++)
		frame_unref(&frame_table_array(frames)[i]);
	intern_deinit(frames);
}
