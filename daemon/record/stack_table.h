/*
 * Gives each distinct frame, and each distinct stack of frames, a small id.
 *
 * A frame is a position in an image and not an address in a process, so the same code in a thousand
 * processes is stored once, and later named once. A table belongs to one thread and has no lock. It
 * holds a reference to the image of each of its frames.
 */
#pragma once

#include "daemon/record/frame_table.h"

struct stack_table {
	struct intern frames; /* see frame_table.h */
	struct intern stacks; /* arrays of frame ids, leaf first */
	struct cached_frame *cache;
	ARRAY(uint32_t) scratch;
};

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/* Returns the stack's id. A new id equals the number of stacks before the call. */
uint32_t stack_table_add(struct stack_table *table, const struct frame *frames, size_t depth);

static inline size_t stack_table_depth(const struct stack_table *table, uint32_t stack)
{
	return intern_size(&table->stacks, stack) / sizeof(uint32_t);
}

/* The ids of a stack's frames, which are valid until the next stack is added. */
static inline const uint32_t *stack_table_frames(const struct stack_table *table, uint32_t stack)
{
	return intern_key(&table->stacks, stack);
}
