/*
 * Weighs a page fault by the memory that the kernel allocated for it. That is far more than a page
 * if it was a huge page, and nothing if the fault only mapped memory that was there already.
 */
#pragma once

#include "bpf/sources/hits.h"

#define ALLOCATION_CACHE_BITS 12

/* A task's latest allocation of a page for user space, since its last fault. */
struct allocation {
	uint32_t task, order;
};

CACHE(allocations, struct allocation, ALLOCATION_CACHE_BITS, allocation_of)

/* The event minor-faults comes after the kernel has handled the fault. */
SEC("perf_event")
int take_fault(struct bpf_perf_event_data *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	struct allocation *allocation = allocation_of(task->pid);

	if (!allocation || allocation->task != task->pid || !is_selected(task, state))
		return 0;

	struct hit_record hit = { 1ul << (bpf_config.page_shift + allocation->order),
				  .measure = MEASURE_TOUCHED };

	allocation->task = 0;

	struct slot *slot = hit_pick(&hit) ? sample_begin() : NULL;

	if (slot)
		hit_finish(slot, capture_at_interrupt(slot, event, event->regs, task, 0), &hit,
			   task, state);
	return 0;
}
