/*
 * Decides which user memory is live stack: from the stack pointer, less the red zone, to the top.
 * Nothing records a stack's top, so we take the nearest known bound above the stack pointer.
 */
#pragma once

#include "bpf/stack_copy.h"

/* What we copy of a stack with no known bound, such as a fiber's. */
#define WINDOW_SIZE (64 << 10)
/* A bound further than this above the stack pointer belongs to some other stack. */
#define MAX_THREAD_STACK_SIZE (64 << 20)
/* clone() wrappers pop the function and its argument off the new stack. */
#define CLONE_SLACK 16

/* The top of the stack that the thread started on, if @sp can lie in that stack; else 0. */
static inline uint64_t own_stack_top(struct task_struct *task, const struct task_state *state,
				     const struct sample_record *record, uint64_t sp)
{
	uint64_t top;

	if (record->process_origin - sp <= task->mm->stack_vm * settings.page_size)
		return record->process_origin;
	if (state && state->on_first_stack)
		return 0;
	/* Thread libraries put a thread's TLS just above its stack. */
	top = record->thread_origin ? record->thread_origin + CLONE_SLACK
				    : arch_tls_base(task, record);
	return top - sp <= MAX_THREAD_STACK_SIZE ? top : 0;
}

/* @top may be 0, for unknown. */
__noinline int copy_stack(uint64_t sp, uint64_t top)
{
	struct slot *slot = slot_of_this_cpu();
	uint64_t start = (sp - RED_ZONE_SIZE) & ~7ul;

	if (!slot)
		return 0;
	if (!top)
		return copy_range(start, sp + WINDOW_SIZE, true);
	if (top - start <= slot->copy.budget)
		return copy_range(start, top, false);

	/* Too large. Often one huge frame is the cause, and both ends then hold all the frames. */
	uint64_t outer = min(WINDOW_SIZE, slot->copy.budget / 8) & ~7ul;

	slot->record.stack_cut = true;
	copy_range(start, start + slot->copy.budget - outer, false);
	return copy_range(top - outer, top, false);
}

static inline void copy_live_stacks(struct task_struct *task, const struct task_state *state,
				    const struct sample_record *record)
{
	uint64_t sp = arch_sp(record->registers);

	if (state && sp > state->alternate_start && sp <= state->alternate_end) {
		copy_stack(sp, state->alternate_end);
		sp = state->interrupted_sp;
	} else if (sp - task->sas_ss_sp < task->sas_ss_size) {
		/* The signal came before we did. What it interrupted is near the thread's start. */
		uint64_t top = task->pid == task->tgid ? record->process_origin
						       : arch_tls_base(task, record);

		copy_stack(sp, task->sas_ss_sp + task->sas_ss_size);
		copy_range(top - WINDOW_SIZE, top, false);
		return;
	}
	copy_stack(sp, own_stack_top(task, state, record, sp));
}
