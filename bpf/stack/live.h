/*
 * Copies all the stacks that a thread has frames on: alternate signal stacks, the stacks of a
 * language runtime, and the thread's own.
 */
#pragma once

#include "bpf/runtimes/runtimes.h"
#include "bpf/stack/bounds.h"

static inline uint64_t alternate_stack_start(struct task_struct *task)
{
	return task->sas_ss_sp & ~TAG_MASK;
}

/* If *@sp lies on @stack, copies that, and moves *@sp to what the signal interrupted. */
static inline bool copy_alternate_stack(const struct alternate_stack *stack, uint64_t *sp)
{
	if (*sp <= stack->start || *sp > stack->end)
		return false;
	copy_stack(*sp, stack->end);
	*sp = stack->interrupted_sp;
	return true;
}

/*
 * For a handler that was entered before the sampler was loaded. The stack pointer that its signal
 * interrupted is unknown, but lies somewhere in the thread's own stack.
 */
static inline void copy_whole_own_stack(struct task_struct *task,
					const struct sample_record *record, uint64_t tls_base)
{
	bool is_first = task->pid == task->tgid;
	uint64_t top = is_first ? record->process_origin : tls_base;
	uint64_t size = is_first ? task->mm->stack_vm << bpf_config.page_shift : WINDOW_SIZE;

	copy_range(top - min(size, bpf_config.max_stack / 2), top, false);
}

static inline void copy_live_stacks(struct slot *slot, struct task_struct *task,
				    struct task_state *state)
{
	const struct sample_record *record = &slot->record;
	uint64_t sp = arch_sp(record->registers), tls_base = arch_tls_base(task, record);
	bool on_alternate = false;

	if (state) {
		on_alternate = copy_alternate_stack(&state->alternates[0], &sp);
		on_alternate |= copy_alternate_stack(&state->alternates[1], &sp);
	}
	if (!on_alternate && sp - alternate_stack_start(task) < task->sas_ss_size) {
		copy_stack(sp, alternate_stack_start(task) + task->sas_ss_size);
		copy_whole_own_stack(task, record, tls_base);
		return;
	}
	if (runtimes_copy_stacks(slot, task, state, sp, tls_base))
		return;
	copy_stack(sp, own_stack_top(task, state, record, sp));
}
