/* Copies the stacks of a Go thread, and tells user space where they lie. */
#pragma once

#include "bpf/runtimes/go.h"
#include "bpf/stack/bounds.h"

/* A Go thread has two live stacks: its goroutine's, and its own, on which the runtime and C run. */
static inline bool copy_go_stacks(struct slot *slot, const struct go_thread *go, uint64_t sp,
				  uint64_t own_top)
{
	const struct go_g *goroutine = &go->goroutine, *system = &go->system;
	bool on_goroutine = go_stack_holds(goroutine, sp);
	/* For a thread that C started, Go's idea of the top is a guess, and a little low. */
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
