/*
 * The programs that take the samples of waits and of their wakers. The hooks in waits.bpf.c decide
 * which are due, and reach these by a tail call.
 */
#pragma once

#include "bpf/capture.h"
#include "bpf/sources/wait_state.h"

/* The use of the ring is counted in 64ths of its size, of which the reader's wake-up is at 16. */
#define RING_USE_FOR_WAKERS 24
#define RING_USE_FOR_WAITS 32
#define MAX_DOUBLINGS 24

static inline uint64_t ring_use(void)
{
	return bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >> (bpf_config.wake_shift - 4);
}

/*
 * Thousands of threads can wake at once, long before user space can raise the period. So as the
 * ring fills, the period doubles again and again. Returns the new weight of a picked wait, or 0.
 */
static inline uint64_t wait_thin(const struct wait_state *wait)
{
	uint64_t use = ring_use(), period = variables.waits.period;

	if (use <= RING_USE_FOR_WAITS)
		return wait->weight;

	uint64_t raised = period << min(use - RING_USE_FOR_WAITS, MAX_DOUBLINGS);
	uint64_t factor = raised / max(wait->end - wait->start, period);

	if (raised > variables.waits.longest_period)
		variables.waits.longest_period = raised;
	if (factor <= 1)
		return wait->weight;
	return bpf_get_prandom_u32() % factor ? 0 : wait->weight * factor;
}

static __always_inline void wait_section_append(struct slot *slot, const struct wait_state *wait,
						enum wait_kind kind, uint32_t tid)
{
	struct wait_record *section = section_append(slot, SECTION_WAIT, sizeof(*section));

	if (section)
		*section = (struct wait_record){ wait->start, wait->woken, wait->end,
						 tid,	      kind,	   wait->state };
}

static __always_inline int wait_take(void *context, enum hook_frames frames)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);

	if (!state)
		return 0;

	uint64_t weight = is_selected(task, state) ? wait_thin(&state->wait) : 0;
	struct slot *slot = weight ? sample_begin() : NULL;

	if (slot) {
		bool has_names = capture_at_hook(slot, context,
						 bpf_config.kernel_frames ? frames : HOOK_NO_FRAMES,
						 task, weight);

		count(COUNTER_WAITS);
		wait_section_append(slot, &state->wait, WAIT_ENDED, slot->record.tid);
		sample_end(slot, has_names && capture_finish(slot, task, state));
	}
	state->wait.start = state->wait.woken = state->wait.weight = 0;
	return 0;
}

SEC("raw_tp")
int take_wait_at_tracepoint(void *context)
{
	return wait_take(context, HOOK_FRAMES_AFTER_OWN);
}

SEC("kprobe")
int take_wait_at_kprobe(void *context)
{
	return wait_take(context, HOOK_FRAMES);
}

/*
 * A waker is no sample, and is not counted. Its kernel frames are always read, because only they
 * show whether the current task is merely the one that an interrupt has found on the CPU.
 */
SEC("typed_tp/sched_waking")
int take_waker(uint64_t *arguments)
{
	struct task_struct *sleeper = (void *)arguments[0], *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, sleeper, NULL, 0);

	if (!state || ring_use() > RING_USE_FOR_WAKERS || !other_is_selected(sleeper, state))
		return 0;

	struct slot *slot = slot_claim();

	if (!slot)
		return 0;
	if (capture_at_hook(slot, arguments, HOOK_FRAMES_AFTER_OWN, task, 0)) {
		struct task_state *own = bpf_task_storage_get(&tasks, task, NULL, 0);

		wait_section_append(slot, &state->wait, WAIT_WAKER, task_tid(sleeper));
		if (is_selected(task, own))
			capture_finish(slot, task, own);
		else
			record_send(slot, false);
	}
	slot_release(slot);
	/* The sleeper cannot run before this hook returns, so the capture is no runnable time. */
	state->wait.woken = bpf_ktime_get_ns();
	return 0;
}
