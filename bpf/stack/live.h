/*
 * Copies all the stacks that a thread has frames on: alternate signal stacks, the stacks of a
 * language runtime, the thread's own, and those that earlier walks have lacked.
 */
#pragma once

#include "bpf/runtimes/haskell.h"
#include "bpf/runtimes/runtimes.h"
#include "bpf/stack/hints.h"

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
static inline void copy_whole_own_stack(const struct slot *slot)
{
	const struct thread_stacks *thread = &slot->thread;
	uint64_t top = thread->is_first ? slot->record.process_origin : thread->tls_base;
	uint64_t size = thread->is_first ? thread->first_stack_size : WINDOW_SIZE;

	copy_range(top - min(size, bpf_config.max_stack / 2), top, false);
}

static __always_inline void copy_live_stacks(struct slot *slot, struct task_state *state)
{
	const struct thread_stacks *thread = &slot->thread;
	uint64_t sp = arch_sp(slot->record.registers);
	bool on_alternate = false;

	if (state) {
		on_alternate = copy_alternate_stack(&state->alternates[0], &sp);
		on_alternate |= copy_alternate_stack(&state->alternates[1], &sp);
	}
	if (!on_alternate && sp - thread->alternate_start < thread->alternate_size) {
		copy_stack(sp, thread->alternate_start + thread->alternate_size);
		copy_whole_own_stack(slot);
		return;
	}
	if (runtimes_copy_stacks(slot, state, sp))
		return;

	uint64_t top = own_stack_top(slot, sp), used = slot->copy.used;

	copy_stack(sp, top);
	/* A fiber may lie close below a thread's stack, and is then set apart from it by a hole. */
	slot->record.is_off_own_stack =
		!top || (top != slot->record.process_origin && slot->copy.used - used < top - sp);
	haskell_copy_stack(&slot->record);
	copy_hinted_stacks(slot, sp, top);
}

/* Copies the code at the pc, and the stacks. The slot must hold the registers and `thread`. */
static __always_inline void copy_user_memory(struct slot *slot, struct task_state *state)
{
	struct sample_record *record = &slot->record;

	record->has_code =
		!bpf_probe_read_user(record->code, sizeof(record->code), (void *)record->pc);
	copy_live_stacks(slot, state);
}
