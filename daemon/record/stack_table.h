/*
 * Gives each distinct frame, and each distinct stack of frames, a small id.
 *
 * A frame is a position in an image and not an address in a process, so the same code in a thousand
 * processes is stored once, and later named once. A table belongs to one thread and has no lock. It
 * holds a reference to the image of each of its frames.
 */
#pragma once

#include "daemon/record/frame_table.h"

struct stack_key {
	struct frame leaf;
	uint64_t callers;
};

struct stack_table {
	struct intern frames; /* see frame_table.h */
	/* Most new stacks differ from a known one only in their leaf. */
	struct intern callers;	/* arrays of frame ids, innermost first */
	struct intern stacks;	/* struct stack_key */
	ARRAY(uint32_t) leaves; /* the id of each stack's first frame */
	struct cached_frame *cache;
	ARRAY(uint32_t) scratch;
};

struct stack_table *stack_table_new(void);
void stack_table_free(struct stack_table *table);

/* Returns the stack's id. A new id equals the number of stacks before the call. @depth is not 0. */
uint32_t stack_table_add(struct stack_table *table, const struct frame *frames, size_t depth);

static inline uint32_t stack_table_callers(const struct stack_table *table, uint32_t stack)
{
	return ((const struct stack_key *)intern_key(&table->stacks, stack))->callers;
}

static inline size_t stack_table_depth(const struct stack_table *table, uint32_t stack)
{
	return 1 +
	       intern_size(&table->callers, stack_table_callers(table, stack)) / sizeof(uint32_t);
}

/* The id of a stack's frame, counted from the leaf. */
static inline uint32_t stack_table_frame(const struct stack_table *table, uint32_t stack,
					 size_t index)
{
	const uint32_t *callers = intern_key(&table->callers, stack_table_callers(table, stack));

	return index ? callers[index - 1] : table->leaves.items[stack];
}
