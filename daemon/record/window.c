#include "daemon/record/window.h"

#include "daemon/profile/waits.h"

void window_init(struct window *window)
{
	*window = (struct window){ 0 };
	tally_init(&window->tally);
	window_add_sink(window, &window->tally.sink);
}

void window_deinit(struct window *window)
{
	for (size_t i = 0; i < MAX_THREADS; i++)
		stack_table_free(window->stacks[i]);
	tally_deinit(&window->tally);
	free(window->sinks.items);
	*window = (struct window){ 0 };
}

void window_add_sink(struct window *window, struct sink *sink)
{
	array_append(&window->sinks, sink);
}

static uint32_t shortened_stack_add(struct stack_table *table, const struct frame *leaf,
				    bool keeps_leaf)
{
	const struct frame frames[] = { *leaf, truncation_marker(UNWIND_MEMORY_LIMIT) };

	if (keeps_leaf && !frame_is_marker(leaf))
		return stack_table_add(table, frames, 2);
	return stack_table_add(table, frames + 1, 1);
}

void window_add(struct window *window, unsigned int worker, const struct sample *sample,
		const struct walked_stack *stack)
{
	if (!window->stacks[worker])
		window->stacks[worker] = stack_table_new();

	struct stack_table *table = window->stacks[worker];
	struct stack_ref ref = { worker, table, .status = stack->status, .leaf = stack->frames,
				 .keeps_time = window_keeps_times(window, sample->source) };

	/* The last frame of a stack is never an interpreted one. */
	while (ref.leaf->kind == FRAME_INTERPRETED)
		ref.leaf++;
	if (window->keeps == WINDOW_KEEPS_ALL) {
		ref.id = stack_table_add(table, stack->frames, stack->depth);
		ref.has_unknown = stack->has_unknown;
	} else {
		ref.id = shortened_stack_add(table, stack->frames,
					     window->keeps == WINDOW_KEEPS_LEAVES);
		ref.status = UNWIND_MEMORY_LIMIT;
	}
	array_for_each(sink, &window->sinks)
		(*sink)->add(*sink, sample, &ref);
}

void window_add_woken(struct window *window, const struct sample *sample,
		      const struct walked_stack *stack, const struct waker *waker)
{
	scoped_free struct bytes labels = { 0 };
	struct sample woken = *sample;

	if (waker && window->keeps == WINDOW_KEEPS_ALL) {
		window->stacks[0] = window->stacks[0] ?: stack_table_new();

		uint32_t id = stack_table_add(window->stacks[0], waker->frames, waker->depth);

		bytes_append(&labels, sample->labels.data, sample->labels.size);
		if (*waker->thread)
			label_pack(&labels, (struct sample_label){ WAKER_THREAD_LABEL,
								   .text = waker->thread });
		label_pack(&labels, (struct sample_label){ WAKER_LABEL, .number = id });
		woken.labels = bytes_span(&labels);
	}
	window_add(window, 0, &woken, stack);
}

void window_end_drain(struct window *window, bool is_last)
{
	array_for_each(sink, &window->sinks)
		(*sink)->end_drain(*sink, is_last);
}

struct window_totals window_totals(const struct window *window)
{
	struct window_totals totals = { 0 };

	for (size_t i = 0; i < MAX_THREADS; i++) {
		const struct tally_part *part = window->tally.parts[i];
		const struct stack_table *table = window->stacks[i];

		if (!part)
			continue;
		for (size_t status = 0; status < UNWIND_STATUS_COUNT; status++) {
			totals.by_status[status] += part->by_status[status];
			totals.samples += part->by_status[status];
		}
		totals.with_unknown += part->with_unknown;
		/* The tally has counted the stacks' contents. */
		totals.bytes += tally_part_bytes(part) + intern_bytes(&table->stacks, 32) +
				intern_bytes(&table->frames, 32);
	}
	return totals;
}

void window_limit(struct window *window, size_t max_bytes)
{
	size_t bytes = window_totals(window).bytes;

	if (bytes <= max_bytes)
		return;
	window->tally.drops_tasks = bytes - max_bytes > max_bytes / 4;
	window->keeps = window->tally.drops_tasks ? WINDOW_KEEPS_COUNTS : WINDOW_KEEPS_LEAVES;
}
