/*
 * Finds the bounds of one stack, and copies it: from the stack pointer, less the red zone, to the
 * top. Nothing records the top of a stack, so the nearest known bound above the stack pointer
 * stands for it.
 */
#pragma once

#include "bpf/stack/copy.h"

/* How much of a stack's outer end is copied, if the whole stack cannot be. */
#define WINDOW_SIZE (64 << 10)
/* A bound further than this above the stack pointer belongs to some other stack. */
#define MAX_THREAD_STACK_SIZE (64 << 20)

/* The top of the stack that the thread started on, if @sp can lie in that stack; else 0. */
static inline uint64_t own_stack_top(const struct slot *slot, uint64_t sp)
{
	const struct sample_record *record = &slot->record;
	uint64_t top = slot->thread.other_top;

	if (record->process_origin - sp <= slot->thread.first_stack_size)
		return record->process_origin;
	return top - sp <= MAX_THREAD_STACK_SIZE ? top : 0;
}

/* @top is 0 if it is unknown. */
__noinline int copy_stack(uint64_t sp, uint64_t top)
{
	struct slot *slot = current_slot();
	uint64_t start = (sp - RED_ZONE_SIZE) & ~7ul;

	if (!slot)
		return 0;
	/*
	 * The top of a fiber's stack is unknown. The copy usually ends at a guard page, or at the
	 * untouched end of the next stack.
	 */
	if (!top)
		return copy_range(
			start, sp + min(slot->copy.budget, WINDOW_SIZE + bpf_config.max_stack / 4),
			true);
	if (top - start <= slot->copy.budget)
		return copy_range(start, top, false);

	/*
	 * The stack is too large, so only its two ends are copied. The cause is often one huge
	 * frame, and the ends then hold all the return addresses.
	 */
	uint64_t outer = min(WINDOW_SIZE, slot->copy.budget / 8) & ~7ul;

	slot->record.stack_cut = true;
	copy_range(start, start + slot->copy.budget - outer, true);
	return copy_range(top - outer, top, false);
}
