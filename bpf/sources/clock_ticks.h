/* Decides which ticks of a sampling timer stand for CPU time, and counts those that never came. */
#pragma once

#include "bpf/maps.h"
#include "bpf/sources/steal_time.h"

/* Two of the slowest scheduler ticks. */
#define STEAL_REPORT_NANOSECONDS 20000000

/* The state of one timer at its last tick. */
struct timer_state {
	uint64_t left_at; /* by then, the kernel had set the timer for its next tick */
	struct steal_state steal;
	uint64_t task, switches;
	uint64_t missed; /* the ticks up to this one that stand for no CPU time */
	uint64_t gap, gap_found, steal_before_gap; /* see skipped_ticks_count() */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TIMERS_PER_CPU);
	__type(key, uint32_t);
	__type(value, struct timer_state);
} timers SEC(".maps");

/*
 * All the time that the scheduler has taken off this CPU's task clocks: see update_rq_clock_task()
 * in kernel/sched/core.c. The scheduler learns of steal time only at its next tick or task switch.
 */
static inline uint64_t steal_time(struct task_struct *task)
{
	if (!bpf_core_field_exists(struct rq, prev_steal_time_rq) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	return task->se.cfs_rq->rq->prev_steal_time_rq;
}

/*
 * Counts the ticks for which the kernel did not run the sampler: it throttled the timer, or the CPU
 * was in another BPF program or a map operation. Their task is known only if it never left the CPU.
 *
 * Steal time between the sampler's return and the kernel's setting of the timer leaves the same
 * gap. So a gap is counted only when the scheduler has had time to report that, and has not.
 */
static inline void skipped_ticks_count(struct timer_state *timer, struct task_struct *task,
				       uint64_t expiry, uint64_t period)
{
	uint64_t switches = task->nvcsw + task->nivcsw;

	if (timer->gap && expiry - timer->gap_found > STEAL_REPORT_NANOSECONDS) {
		if (timer->steal.total - timer->steal_before_gap < timer->gap * period / 2)
			count_many(COUNTER_SKIPPED_TICKS, timer->gap);
		timer->gap = 0;
	}
	if (!timer->gap) {
		timer->gap_found = expiry;
		timer->steal_before_gap = timer->steal.total;
	}
	if (timer->task == task->pid && timer->switches == switches && expiry > timer->left_at)
		timer->gap += (expiry - timer->left_at) / period;
	timer->task = task->pid;
	timer->switches = switches;
}

static inline struct timer_state *timer_with_period(uint64_t period)
{
	uint32_t index = timer_index(period, bpf_config.period / bpf_config.ticks_per_sample);

	return period ? bpf_map_lookup_elem(&timers, &index) : NULL;
}

/* Call it for every tick, whichever task it interrupts. Returns whether to take a sample. */
static inline bool clock_tick_begin(void *context, uint64_t period, struct task_struct *task,
				    bool is_selected)
{
	struct timer_state *timer = timer_with_period(period);

	if (!timer)
		return is_selected;

	uint64_t now = bpf_ktime_get_ns();
	uint64_t expiry = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event,
					hw.hrtimer._softexpires);
	uint64_t lateness = expiry && now > expiry ? now - expiry : 0;

	if (is_selected && bpf_config.sees_every_tick)
		skipped_ticks_count(timer, task, expiry, period);

	uint64_t unseen = expiry > timer->left_at ? (expiry - timer->left_at) / period : 0;
	bool was_stolen =
		tick_was_stolen(&timer->steal, steal_time(task), unseen, lateness, period);

	timer->left_at = now + LATE_NANOSECONDS;
	if (bpf_config.follows_waits)
		timer->missed = is_selected ? lateness / period + was_stolen : 0;
	return !was_stolen && is_selected;
}

/* After clock_tick_begin(): for how long a hypervisor has kept the selected task from running. */
static inline uint64_t clock_time_stolen(uint64_t period)
{
	const struct timer_state *timer =
		bpf_config.follows_waits ? timer_with_period(period) : NULL;

	return timer ? timer->missed * (bpf_config.period / bpf_config.ticks_per_sample) : 0;
}

/* Call it after a sample, which may itself take longer than a period. */
static inline void clock_tick_end(uint64_t period)
{
	struct timer_state *timer = timer_with_period(period);

	if (timer)
		timer->left_at = bpf_ktime_get_ns() + LATE_NANOSECONDS;
}
