/* Notes in a task's storage when its wait began, and why it waits. */
#pragma once

#include "bpf/sources/strata.h"

static __always_inline bool waits_are_timed(void)
{
	return variables.waits.began && !variables.waits.ended;
}

static __always_inline void wait_begin(struct wait_state *wait, uint64_t time,
				       enum thread_state state)
{
	wait->start = time;
	wait->end = wait->weight = 0;
	wait->state = state;
	if (!wait->strata.to_pick)
		strata_draw(&wait->strata);
}

static __always_inline bool is_asleep(uint64_t state)
{
	return state > STATE_THROTTLED;
}

/* Since Linux 6.18 the scheduler throttles each task, and before that a cgroup's whole queue. */
static __always_inline enum thread_state runnable_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->throttled))
		return task->throttled ? STATE_THROTTLED : STATE_RUNNABLE;
	if (bpf_core_field_exists(struct cfs_rq, throttle_count) && task->prio >= MAX_RT_PRIO &&
	    task->se.cfs_rq->throttle_count)
		return STATE_THROTTLED;
	return STATE_RUNNABLE;
}

/* NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): libbpf's macro covers every real size. */
/* A waker may already have changed the state, and then the task is rightly taken as runnable. */
static __always_inline enum thread_state waiting_state(struct task_struct *task)
{
	unsigned int state = task->__state;

	if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
		return STATE_STOPPED;
	if (!(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_PARKED)))
		return runnable_state(task);
	if (BPF_CORE_READ_BITFIELD(task, in_iowait))
		return STATE_IO;
	if (state & TASK_UNINTERRUPTIBLE)
		return state & TASK_NOLOAD ? STATE_SLEEPING : STATE_BLOCKED;
	if (bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD(task, frozen))
		return STATE_STOPPED;
	return STATE_SLEEPING;
}
/* NOLINTEND(clang-analyzer-core.uninitialized.Assign) */
