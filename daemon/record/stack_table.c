#include "daemon/record/stack_table.h"

#include "daemon/base/hash.h"

#define CACHE_BITS 11

/*
 * An entry of the direct-mapped cache in front of the frames. Interning a frame takes a strong hash
 * and touches three cache lines; a hit here takes a multiplication and touches one.
 */
struct cached_frame {
	struct frame frame;
	uint32_t id_plus_one;
};

struct stack_table *stack_table_new(void)
{
	struct stack_table *table = new_object(struct stack_table);

	table->cache = new_array(struct cached_frame, 1 << CACHE_BITS);
	return table;
}

void stack_table_free(struct stack_table *table)
{
	if (!table)
		return;
	frame_table_release(&table->frames);
	intern_deinit(&table->callers);
	intern_deinit(&table->stacks);
	free(table->leaves.items);
	free(table->cache);
	free(table->scratch.items);
	free(table);
}

static inline uint32_t frame_add(struct stack_table *table, const struct frame *frame)
{
	uint64_t key = frame->address ^ (uintptr_t)frame->owner << 16;
	struct cached_frame *cached = &table->cache[hash_slot(key, CACHE_BITS)];

	if (cached->frame.address != frame->address || cached->frame.owner != frame->owner ||
	    cached->frame.kind != frame->kind || !cached->id_plus_one)
		*cached =
			(struct cached_frame){ *frame, frame_table_add(&table->frames, frame) + 1 };
	return cached->id_plus_one - 1;
}

uint32_t stack_table_add(struct stack_table *table, const struct frame *frames, size_t depth)
{
	table->scratch.count = 0;

	uint32_t *ids = array_extend(&table->scratch, depth - 1);

	for (size_t i = 1; i < depth; i++)
		ids[i - 1] = frame_add(table, &frames[i]);

	struct stack_key key = { *frames,
				 intern_add(&table->callers, ids, (depth - 1) * sizeof(*ids)) };
	uint32_t id = intern_add(&table->stacks, &key, sizeof(key));

	if (id == table->leaves.count)
		array_append(&table->leaves, frame_table_add(&table->frames, frames));
	return id;
}
