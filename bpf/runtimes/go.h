/*
 * Copies the stacks of a Go thread, and describes them in a section of the record.
 *
 * A Go thread has two live stacks. One belongs to its goroutine. The other is the thread's own, the
 * system stack, on which the runtime and C code run.
 */
#pragma once

#include "bpf/runtimes/go_thread.h"
#include "bpf/stack/bounds.h"

/* @own_top is the top of the stack that the thread started on, or 0. */
static inline bool go_thread_copy(struct slot *slot, const struct go_thread *go, uint64_t sp,
				  uint64_t own_top)
{
	const struct go_g *goroutine = &go->goroutine, *system = &go->system;
	bool on_goroutine = go_stack_holds(goroutine, sp);
	/* For a thread that C started, Go only estimates the top, and a little too low. */
	uint64_t system_top =
		own_top - system->stack_end < WINDOW_SIZE ? own_top : system->stack_end;

	if (!on_goroutine && !go_stack_holds(system, sp))
		return false;

	struct go_record *section = section_append(slot, SECTION_GO, sizeof(*section));

	if (!section)
		return false;
	*section = (struct go_record){ goroutine->stack_start,
				       goroutine->stack_end,
				       goroutine->saved_sp,
				       goroutine->saved_pc,
				       goroutine->saved_link[0] ?: goroutine->saved_link[1],
				       system->saved_sp };
	copy_stack(sp, on_goroutine ? goroutine->stack_end : system_top);
	if (on_goroutine && go_stack_holds(system, system->saved_sp))
		copy_stack(system->saved_sp, system_top);
	if (on_goroutine || !goroutine->stack_end)
		return true;

	/* A call into the vDSO borrows the system stack without a switch, and saves no sp. */
	bool has_switched = go->current_stack_end == system->stack_end &&
			    go_stack_holds(goroutine, goroutine->saved_sp);

	copy_stack(has_switched ? goroutine->saved_sp : goroutine->stack_start + RED_ZONE_SIZE,
		   goroutine->stack_end);
	return true;
}

/* Returns false, having copied nothing, if the thread is not running on a stack of Go's. */
static inline bool go_copy_stacks(struct slot *slot, struct task_state *state, uint64_t sp)
{
	/* Every Go thread has an alternate signal stack, so most other threads skip the search. */
	if (!slot->thread.alternate_size)
		return false;

	const struct go_thread *go = go_thread_find(state, &slot->record, slot->thread.tls_base);

	if (!go)
		return false;

	uint64_t own_top = own_stack_top(slot, go->system.stack_end - RED_ZONE_SIZE);

	return go_thread_copy(slot, go, sp, own_top);
}
