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

/* The ids of a stack's frames. `callers` is valid until the next stack is added. */
struct stored_stack {
	uint32_t leaf;
	const uint32_t *callers;
	size_t caller_count;
};

static inline struct stored_stack stack_table_get(const struct stack_table *table, uint32_t stack)
{
	const struct stack_key *key = intern_key(&table->stacks, stack);

	return (struct stored_stack){ table->leaves.items[stack],
				      intern_key(&table->callers, key->callers),
				      intern_size(&table->callers, key->callers) /
					      sizeof(uint32_t) };
}
