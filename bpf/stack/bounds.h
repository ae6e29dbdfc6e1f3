/*
 * Decides which user memory is live stack: from the stack pointer, less the red zone, to the top.
 * Nothing records a stack's top, so we take the nearest known bound above the stack pointer.
 */
#pragma once

#include "bpf/runtimes/go.h"
#include "bpf/stack/copy.h"

/* What we copy of a stack's outer end, when we cannot copy up to it. */
#define WINDOW_SIZE (64 << 10)
/* A bound further than this above the stack pointer belongs to some other stack. */
#define MAX_THREAD_STACK_SIZE (64 << 20)

/* The top of the stack that the thread started on, if @sp can lie in that stack; else 0. */
static inline uint64_t own_stack_top(struct task_struct *task, const struct task_state *state,
				     const struct sample_record *record, uint64_t sp)
{
	uint64_t top;

	if (record->process_origin - sp <= task->mm->stack_vm << settings.page_shift)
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
	/* Such as a fiber's. A guard page, or the unused end of its neighbour, usually stops us. */
	if (!top)
		return copy_range(start,
				  sp + min(slot->copy.budget, WINDOW_SIZE + settings.max_stack / 4),
				  true);
	if (top - start <= slot->copy.budget)
		return copy_range(start, top, false);

	/* Too large. Often one huge frame is the cause, and both ends then hold all the frames. */
	uint64_t outer = min(WINDOW_SIZE, slot->copy.budget / 8) & ~7ul;

	slot->record.stack_cut = true;
	copy_range(start, start + slot->copy.budget - outer, true);
	return copy_range(top - outer, top, false);
}

/* A Go thread has two live stacks: its goroutine's, and its own, on which the runtime and C run. */
static inline bool copy_go_stacks(const struct go_thread *go, struct sample_record *record,
				  uint64_t sp, uint64_t own_top)
{
	const struct go_g *goroutine = &go->goroutine, *system = &go->system;
	bool on_goroutine = go_stack_holds(goroutine, sp);
	/* For a thread that C started, Go's idea of the top is a guess, and a little low. */
	uint64_t system_top =
		own_top - system->stack_end < WINDOW_SIZE ? own_top : system->stack_end;

	if (!on_goroutine && !go_stack_holds(system, sp))
		return false;
	record->go = (struct go_record){ goroutine->stack_start,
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

/* For a signal that came before we did. What it interrupted is somewhere in the thread's stack. */
static inline void copy_whole_own_stack(struct task_struct *task,
					const struct sample_record *record, uint64_t tls_base)
{
	bool is_first = task->pid == task->tgid;
	uint64_t top = is_first ? record->process_origin : tls_base;
	uint64_t size = is_first ? task->mm->stack_vm << settings.page_shift : WINDOW_SIZE;

	copy_range(top - min(size, settings.max_stack / 2), top, false);
}

static inline void copy_live_stacks(struct task_struct *task, struct task_state *state,
				    struct sample_record *record)
{
	uint64_t sp = arch_sp(record->registers), tls_base = arch_tls_base(task, record);
	bool on_alternate = false;

	record->go = (struct go_record){ 0 };
	if (state) {
		on_alternate = copy_alternate_stack(&state->alternates[0], &sp);
		on_alternate |= copy_alternate_stack(&state->alternates[1], &sp);
	}
	if (!on_alternate && sp - alternate_stack_start(task) < task->sas_ss_size) {
		copy_stack(sp, alternate_stack_start(task) + task->sas_ss_size);
		copy_whole_own_stack(task, record, tls_base);
		return;
	}

	/* Go gives each of its threads an alternate stack, so other programs seldom pay. */
	const struct go_thread *go =
		task->sas_ss_size ? go_thread_find(state, record, tls_base) : NULL;

	if (go && copy_go_stacks(
			  go, record, sp,
			  own_stack_top(task, state, record, go->system.stack_end - RED_ZONE_SIZE)))
		return;
	copy_stack(sp, own_stack_top(task, state, record, sp));
}
