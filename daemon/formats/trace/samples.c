#include "daemon/formats/trace/samples.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/profile/waits.h"

/* Dividing long waits adds at most this many samples to a trace. */
#define MAX_PIECES 250000
/* A file may hold any times. This bound, of 73 years, keeps their sums from overflowing. */
#define MAX_OFFSET (UINT64_C(1) << 61)

static bool is_type(const struct profile *profile, struct value_type type, const char *name)
{
	return !strcmp(profile_string(profile, type.type), name) &&
	       !strcmp(profile_string(profile, type.unit), "nanoseconds");
}

static bool has_timed_period(const struct profile *profile)
{
	return profile->period > 0 &&
	       !strcmp(profile_string(profile, profile->period_type.unit), "nanoseconds");
}

static uint8_t *states_find(const struct profile *profile)
{
	uint8_t *states = new_array(uint8_t, intern_count(&profile->label_sets));

	for (size_t set = 0; set < intern_count(&profile->label_sets); set++) {
		size_t state = label_set_state(profile, set);

		states[set] = state < STATE_NAME_COUNT ? state : RUNNING_INDEX;
	}
	return states;
}

static uint32_t record_of(const struct trace_samples *samples, size_t index)
{
	return samples->has_times ? samples->times.items[index].sample : index;
}

static uint32_t thread_of(const struct trace_samples *samples, const struct trace_tasks *tasks,
			  size_t index)
{
	uint32_t set = profile_sample(samples->profile, record_of(samples, index))->label_set;

	return tasks->thread_of_label_set[set];
}

/* Fills in `items` by a counting sort on the thread. A length is still 0 unless it is a wait's. */
static void samples_distribute(struct trace_samples *samples, const struct trace_tasks *tasks,
			       int64_t origin)
{
	scoped_free size_t *next = new_array(size_t, tasks->threads.count);

	samples->items = new_array(struct trace_sample, samples->count);
	samples->firsts = new_array(size_t, tasks->threads.count + 1);
	for (size_t i = 0; i < samples->count; i++)
		samples->firsts[thread_of(samples, tasks, i) + 1]++;
	for (size_t thread = 0; thread < tasks->threads.count; thread++) {
		next[thread] = samples->firsts[thread];
		samples->firsts[thread + 1] += samples->firsts[thread];
	}
	for (size_t i = 0; i < samples->count; i++) {
		struct trace_sample *sample = &samples->items[next[thread_of(samples, tasks, i)]++];

		*sample = (struct trace_sample){ .record = record_of(samples, i), .index = i };
		if (!samples->has_times)
			continue;

		const struct sample_time *time = &samples->times.items[i];

		sample->start = MIN((uint64_t)time->time - (uint64_t)origin, MAX_OFFSET);
		sample->length =
			MIN(profile_time_weight(samples->profile, time)->length, MAX_OFFSET);
	}
}

static uint64_t millisecond_end(uint64_t time)
{
	return time - time % MILLISECOND + MILLISECOND;
}

static bool outlasts_millisecond(const struct trace_sample *sample)
{
	return sample->start + sample->length >= millisecond_end(sample->start);
}

/* A wait that outlasts its millisecond must be the last thing that its thread began in it. */
static int sample_compare(const void *left, const void *right)
{
	const struct trace_sample *a = left, *b = right;

	return COMPARE(a->start / MILLISECOND, b->start / MILLISECOND) ?:
	       COMPARE(outlasts_millisecond(a), outlasts_millisecond(b)) ?:
	       COMPARE(a->index, b->index);
}

/*
 * Moves each sample to the end of the one before it, as far as its millisecond allows, and ends
 * that one there. The period of a CPU sample is only an estimate, so it does not delay a wait.
 */
static void thread_lay_out(struct trace_samples *samples, size_t thread)
{
	struct trace_sample *items = samples->items + samples->firsts[thread];
	size_t count = samples->firsts[thread + 1] - samples->firsts[thread];
	bool follows_wait = false;

	qsort(items, count, sizeof(*items), sample_compare);
	for (struct trace_sample *sample = items; sample < items + count; sample++) {
		bool is_wait =
			sample->length || trace_state(samples, sample->record) != RUNNING_INDEX;

		if (sample > items) {
			struct trace_sample *before = sample - 1;
			uint64_t end = before->start + before->length;
			uint64_t wanted = is_wait && !follows_wait ? before->start : end;
			uint64_t latest = millisecond_end(sample->start) - 1;

			sample->start = MAX(sample->start, MIN(wanted, latest));
			before->length = MIN(end, sample->start) - before->start;
		}
		sample->length = is_wait ? sample->length : samples->period;
		follows_wait = is_wait;
	}
}

/* Makes the trace long enough for its samples, and chooses the length of the pieces of waits. */
static void lengths_finish(struct trace_samples *samples)
{
	struct trace_sample *end = samples->items + samples->count;
	double sum = 0;

	for (const struct trace_sample *sample = samples->items; sample < end; sample++)
		samples->duration = MAX(samples->duration, sample->start + 1);
	for (struct trace_sample *sample = samples->items; sample < end; sample++) {
		sample->length = MIN(sample->length, samples->duration - sample->start);
		sum += sample->length > samples->period ? (double)sample->length : 0;
	}
	samples->piece_length = MAX(samples->period, (uint64_t)MIN(sum / MAX_PIECES + 1, 0x1p62));
}

struct trace_samples trace_samples_make(const struct profile *profile,
					const struct trace_tasks *tasks)
{
	struct trace_samples samples = {
		.profile = profile,
		.has_times = profile->times.state == TIMES_KNOWN,
		.period = has_timed_period(profile) ? MIN((uint64_t)profile->period, MINUTE)
						    : MILLISECOND,
		.count = intern_count(&profile->samples),
		.state_of_label_set = states_find(profile),
	};
	int64_t origin = profile->time;

	if (samples.has_times) {
		samples.times = profile_times_in_order(profile);
		samples.count = samples.times.count;
		if (samples.count)
			origin = MIN(origin, samples.times.items[0].time);
	}
	samples.date = origin > 0 && (uint64_t)origin < 2 * MAX_OFFSET ? origin : 0;
	samples.duration = profile_end(profile) - (uint64_t)origin;
	samples.duration = samples.duration < MAX_OFFSET ? samples.duration : 0;
	samples_distribute(&samples, tasks, origin);
	for (size_t thread = 0; samples.has_times && thread < tasks->threads.count; thread++)
		thread_lay_out(&samples, thread);
	lengths_finish(&samples);
	return samples;
}

void trace_samples_deinit(struct trace_samples *samples)
{
	free(samples->items);
	free(samples->firsts);
	free(samples->state_of_label_set);
	free(samples->times.items);
}

int64_t *trace_values(const struct trace_samples *samples, size_t type)
{
	if (samples->has_times && samples->count)
		return profile_time_values(samples->profile, &samples->times, type);

	int64_t *values = new_array(int64_t, samples->count);

	for (size_t id = 0; id < samples->count; id++)
		values[id] = profile_values(samples->profile, id)[type];
	return values;
}

/* After --sample-type, the CPU time may be known only as wall time, or as a count of periods. */
int64_t *trace_cpu_times(const struct trace_samples *samples)
{
	const struct profile *profile = samples->profile;
	size_t count = profile->sample_types.count, type = 0;
	uint64_t factor = 1;

	while (type < count && !is_type(profile, profile->sample_types.items[type], "cpu") &&
	       !is_type(profile, profile->sample_types.items[type], "wall"))
		type++;
	if (type == count && is_type(profile, profile->period_type, "cpu")) {
		type = profile_find_type(profile, "samples");
		factor = samples->period;
	}
	if (type == count || !samples->has_times)
		return NULL;

	int64_t *values = trace_values(samples, type);

	for (size_t i = 0; i < samples->count; i++) {
		bool has_run = trace_state(samples, record_of(samples, i)) == RUNNING_INDEX;

		/* No real sample weighs a minute, and with that bound no sum overflows. */
		values[i] =
			has_run && values[i] > 0
				? (int64_t)(MIN((uint64_t)values[i], MINUTE / factor + 1) * factor)
				: 0;
	}
	return values;
}
