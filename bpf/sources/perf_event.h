/* The program that a perf event runs: it decides whether a sample is due, and what it weighs. */
#pragma once

#include "bpf/capture.h"
#include "bpf/sources/clock_ticks.h"
#include "bpf/sources/thinning.h"

/* Returns 0 if there is no sample to take. */
static inline uint64_t sample_weight(struct bpf_perf_event_data *event, struct task_struct *task,
				     bool selected)
{
	if (bpf_config.trigger == TRIGGER_CLOCK) {
		if (!clock_tick_begin(event, event->sample_period, task, selected))
			return 0;
		return bpf_config.ticks_per_sample == 1 || hit_weight(bpf_config.ticks_per_sample)
			       ? bpf_config.period
			       : 0;
	}
	if (!selected)
		return 0;
	return bpf_config.trigger == TRIGGER_HIT ? hit_weight(bpf_config.period)
						 : event->sample_period;
}

/* Returns 0, so that perf writes no sample of its own. */
SEC("perf_event")
int take_sample(struct bpf_perf_event_data *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_state *state = bpf_task_storage_get(&tasks, task, NULL, 0);
	uint64_t weight = sample_weight(event, task, is_selected(task, state));
	uint64_t stolen = clock_time_stolen(event->sample_period);
	struct slot *slot = weight || stolen ? sample_begin() : NULL;

	if (!slot)
		return 0;

	bool delivered = capture_at_interrupt(slot, event, event->regs, task, weight);
	struct wait_record *wait =
		stolen ? section_append(slot, SECTION_WAIT, sizeof(*wait)) : NULL;

	if (wait)
		*wait = (struct wait_record){ .start = slot->record.time - stolen,
					      .end = slot->record.time,
					      .kind = WAIT_STOLEN };
	delivered = delivered && capture_finish(slot, task, state);
	sample_end(slot, delivered);
	if (bpf_config.trigger == TRIGGER_CLOCK)
		clock_tick_end(event->sample_period);
	if (delivered && bpf_config.has_vector_tail_call &&
	    arch_has_live_vectors((uint64_t *)slot->data))
		bpf_tail_call(event, &vector_tail_call, 0);
	return 0;
}
