#include "daemon/sources/bpf/wait_samples.h"

#include <sys/param.h>

#include "daemon/sources/bpf/hook_frames.h"

#define INTERRUPT_NAME "[interrupt]"

const struct sample_type wall_types[WALL_VALUE_COUNT] = {
	[SAMPLE_COUNT] = { "samples", "count" },
	[SAMPLE_CPU] = { "cpu", "nanoseconds" },
	[SAMPLE_OFF_CPU] = { "off_cpu", "nanoseconds" },
	[SAMPLE_WALL] = { "wall", "nanoseconds" },
};

/* These are the texts of daemon/profile/waits.h. */
static const char *const state_names[STATE_COUNT] = {
	[STATE_RUNNING] = "running", [STATE_RUNNABLE] = "runnable", [STATE_THROTTLED] = "throttled",
	[STATE_IO] = "io",	     [STATE_BLOCKED] = "blocked",   [STATE_SLEEPING] = "sleeping",
	[STATE_STOPPED] = "stopped",
};

struct wait_key {
	uint64_t tid, start;
};

void wait_samples_init(struct wait_samples *samples, struct kernel_code *kernel, bool kernel_frames)
{
	*samples = (struct wait_samples){ kernel, .kernel_frames = kernel_frames };
	for (size_t state = 0; state < STATE_COUNT; state++)
		label_pack(&samples->labels[state],
			   (struct sample_label){ "state", .text = state_names[state] });
}

void wait_samples_deinit(struct wait_samples *samples)
{
	for (size_t state = 0; state < STATE_COUNT; state++)
		free(samples->labels[state].items);
	for (size_t i = 0; i < ARRAY_SIZE(samples->sweeps); i++)
		intern_deinit(&samples->sweeps[i].waits);
}

void wait_samples_begin_sweep(struct wait_samples *samples, uint64_t until)
{
	struct charged_waits *sweeps = samples->sweeps;

	intern_deinit(&sweeps[2].waits);
	sweeps[2] = sweeps[1];
	sweeps[1] = sweeps[0];
	sweeps[0] = (struct charged_waits){ .until = until };
}

/*
 * Returns the time up to which a wait has been charged. If two sweeps have passed it over, its
 * thread was not in the target's cgroup then.
 */
static uint64_t charged_until(const struct wait_samples *samples, struct wait_key key)
{
	uint32_t id;

	for (size_t i = 0; i < ARRAY_SIZE(samples->sweeps); i++) {
		const struct charged_waits *sweep = &samples->sweeps[i];

		if (key.start < sweep->until && intern_find(&sweep->waits, &key, sizeof(key), &id))
			return sweep->until;
	}
	return MAX(key.start, samples->sweeps[ARRAY_SIZE(samples->sweeps) - 1].until);
}

static void values_set(int64_t *values, int64_t count, int64_t cpu, int64_t off_cpu)
{
	values[SAMPLE_COUNT] = count;
	values[SAMPLE_CPU] = cpu;
	values[SAMPLE_OFF_CPU] = off_cpu;
	values[SAMPLE_WALL] = cpu + off_cpu;
}

/* The sample spent @time in @state, and was then runnable for @runnable. */
static void parts_set(const struct wait_samples *samples, struct parsed_sample *parsed,
		      enum thread_state state, int64_t time, int64_t runnable)
{
	if (runnable && !time) {
		state = STATE_RUNNABLE;
		time = take_replacing(runnable, 0);
		parsed->sample.span = parsed->wait.other_span;
	}
	values_set(parsed->values, 1, state == STATE_RUNNING ? time : 0,
		   state == STATE_RUNNING ? 0 : time);
	parsed->sample.labels = bytes_span(&samples->labels[state]);
	if (!runnable)
		return;
	values_set(parsed->other_values, 0, 0, runnable);
	parsed->wait.other_values = parsed->other_values;
	parsed->wait.other_labels = bytes_span(&samples->labels[STATE_RUNNABLE]);
}

static void wait_charge(struct wait_samples *samples, struct parsed_sample *parsed)
{
	const struct wait_record *wait = parsed->wait_record;
	struct wait_key key = { wait->tid, wait->start };
	bool is_open = wait->kind == WAIT_OPEN;
	uint64_t end = MAX(is_open ? samples->sweeps[0].until : wait->end, wait->start);
	uint64_t from = MIN(charged_until(samples, key), end), woken = end;
	/* A short wait stands for others that were not picked. A sweep takes every one. */
	double scale = is_open || end == wait->start ? 1
						     : (double)parsed->values[SAMPLE_WEIGHT] /
							       (double)(end - wait->start);

	if (wait->woken && wait->state > STATE_THROTTLED)
		woken = MIN(MAX(wait->woken, from), end);
	if (is_open)
		intern_add(&samples->sweeps[0].waits, &key, sizeof(key));
	parsed->sample.span = (struct time_span){ from, woken - from };
	parsed->wait.other_span = (struct time_span){ woken, end - woken };
	parts_set(samples, parsed, wait->state, (int64_t)(scale * (double)(woken - from)),
		  (int64_t)(scale * (double)(end - woken)));
}

static void waker_complete(const struct wait_samples *samples, struct parsed_sample *parsed)
{
	struct sample *sample = &parsed->sample;

	parsed->wait.role = ROLE_WAKER;
	if (hook_frames_keep_interrupt(samples->kernel, sample))
		sample->task = (struct sample_task){ .thread = INTERRUPT_NAME };
	if (!samples->kernel_frames) {
		sample->frame_count = 0;
		sample->frames_cut = false;
	}
}

bool wait_samples_complete(struct wait_samples *samples, struct parsed_sample *parsed)
{
	const struct wait_record *wait = parsed->wait_record;
	int64_t weight = parsed->values[SAMPLE_WEIGHT];

	if (!wait) {
		parts_set(samples, parsed, STATE_RUNNING, weight, 0);
		return true;
	}
	if (wait->state >= STATE_COUNT)
		return false;
	parsed->wait =
		(struct sample_wait){ ROLE_WAITER, (int32_t)wait->tid, .start = wait->start };
	parsed->sample.wait = &parsed->wait;
	if (wait->kind == WAIT_STOLEN) {
		parsed->wait.other_span =
			(struct time_span){ wait->start, wait->end - wait->start };
		parts_set(samples, parsed, STATE_RUNNING, weight,
			  (int64_t)(wait->end - wait->start));
		return true;
	}
	hook_frames_trim(samples->kernel, &parsed->sample, wait->kind != WAIT_WAKER);
	if (wait->kind == WAIT_WAKER)
		waker_complete(samples, parsed);
	else
		wait_charge(samples, parsed);
	return true;
}
