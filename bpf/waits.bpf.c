// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times the waits of the selected tasks. This object is loaded only for `--wall` and `stacks`.
 *
 * The hooks here run at every switch and wake-up of the machine, so they only read the clock and
 * note it. A wait is picked at its end, when its length is known, with the chance of that length
 * divided by the period. Its stack has not changed meanwhile, and is copied only then.
 */
#include ARCH_HEADER

#include "bpf/sources/sweep.h"

char LICENSE[] SEC("license") = "GPL";

/* These are programs of sources/waits.h, of walker.bpf.c once that is loaded. */
TAIL_CALL_TARGET(current_wait_taker);
TAIL_CALL_TARGET(current_waker_taker);

static __always_inline struct wait_state *wait_of(struct task_struct *task)
{
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);

	return state ? &state->wait : NULL;
}

static __always_inline uint64_t wait_chance(const struct wait_state *wait, uint64_t end,
					    uint64_t period)
{
	return end > wait->start ? chance_of(end - wait->start, period) : 0;
}

static __always_inline void wait_end(struct wait_state *wait, uint64_t end)
{
	uint64_t period = variables.waits.period;
	uint32_t picks =
		wait->start ? strata_pick(&wait->strata, wait_chance(wait, end, period)) : 0;

	if (picks) {
		wait->end = end;
		wait->weight = picks * max(end - wait->start, period);
	} else {
		wait->start = wait->woken = 0;
	}
}

/* The memory of the next task is not mapped yet, so its sample is left to a later hook. */
SEC("typed_tp/sched_switch")
int follow_switch(uint64_t *arguments)
{
	bool is_preempted = (bool)arguments[0];
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct wait_state *leaving = wait_of(previous), *arriving = wait_of(next);
	uint64_t now = 0;

	if (arriving) {
		now = variables.waits.ended ?: bpf_ktime_get_ns();
		wait_end(arriving, now);
	}
	if (!leaving)
		return 0;
	/* The kernel has left out the later hook. */
	if (leaving->weight)
		count(COUNTER_SKIPPED);
	leaving->start = leaving->weight = 0;
	if (waits_are_timed())
		wait_begin(leaving, now ?: bpf_ktime_get_ns(),
			   is_preempted ? runnable_state(previous) : waiting_state(previous));
	return 0;
}

static __always_inline int resumption_follow(void *context)
{
	struct wait_state *wait = wait_of(bpf_get_current_task_btf());

	if (!wait || !wait->start)
		return 0;
	/* A kernel may leave out follow_switch(), which runs as the task before this one. */
	if (!wait->weight)
		wait_end(wait, variables.waits.ended ?: bpf_ktime_get_ns());
	if (wait->weight)
		bpf_tail_call(context, &current_wait_taker, 0);
	return 0;
}

/* The loader takes this tracepoint if the kernel has it, which is from Linux 6.15 on. */
SEC("raw_tp/sched_exit_tp")
int follow_resumption_at_tracepoint(uint64_t *arguments)
{
	bool has_switched = (bool)arguments[0];

	return has_switched ? resumption_follow(arguments) : 0;
}

SEC("kprobe")
int follow_resumption_at_kprobe(void *context)
{
	return resumption_follow(context);
}

/*
 * Unlike sched_wakeup, this tracepoint runs in the waker. It can come just before the sleeper's own
 * switch, so the time is noted even if no wait has begun.
 */
SEC("typed_tp/sched_waking")
int follow_waking(uint64_t *arguments)
{
	struct wait_state *wait = wait_of((struct task_struct *)arguments[0]);

	if (!wait || !variables.waits.began)
		return 0;
	wait->woken = bpf_ktime_get_ns();
	if (waits_are_timed() && wait->start && is_asleep(wait->state) &&
	    strata_will_pick(&wait->strata, wait_chance(wait, wait->woken, variables.waits.period)))
		bpf_tail_call(arguments, &current_waker_taker, 0);
	return 0;
}
