/*
 * The samples of a trace: each thread's in order of time, with the stretch that each one covers.
 *
 * A thread's stretches never overlap. Times are known only to the millisecond, so samples that
 * share one are placed one after another within it. In a profile without times each record is one
 * sample, and all stand at the start.
 */
#pragma once

#include "daemon/formats/trace/tasks.h"
#include "daemon/profile/times.h"

struct trace_sample {
	uint64_t start, length; /* in nanoseconds, from the start of the trace */
	uint32_t record;
	uint32_t index; /* in the arrays that trace_values() and trace_cpu_times() return */
};

struct trace_samples {
	const struct profile *profile;
	bool has_times;
	uint64_t date; /* of the start, in nanoseconds since 1970; 0 if unknown */
	uint64_t duration;
	uint64_t period; /* the time that one sample covers, unless it is a wait */
	uint64_t piece_length;

	/* The samples of thread N are items[firsts[N]..firsts[N + 1]). */
	struct trace_sample *items;
	size_t count, *firsts;
	uint8_t *state_of_label_set;
	struct sample_times times;
};

struct trace_samples trace_samples_make(const struct profile *profile,
					const struct trace_tasks *tasks);
void trace_samples_deinit(struct trace_samples *samples);

/* Returns each sample's value of sample type @type. The caller frees the array. */
int64_t *trace_values(const struct trace_samples *samples, size_t type);

/*
 * Returns each sample's CPU time in nanoseconds, or NULL if the profile does not say when CPU time
 * was used. The caller frees the array.
 */
int64_t *trace_cpu_times(const struct trace_samples *samples);

/* Returns the index in state_names[] of a sample that waited, and RUNNING_INDEX for any other. */
static inline size_t trace_state(const struct trace_samples *samples, uint32_t record)
{
	return samples->state_of_label_set[profile_sample(samples->profile, record)->label_set];
}

/*
 * A viewer counts a sample wholly at its start. So a long wait is written as several equal pieces,
 * and a range that the user selects gets its part of the wait.
 */
static inline uint64_t trace_piece_count(const struct trace_samples *samples,
					 const struct trace_sample *sample)
{
	return sample->length / samples->piece_length ?: 1;
}

static inline uint64_t trace_piece_start(const struct trace_sample *sample, uint64_t piece,
					 uint64_t count)
{
	return sample->start + sample->length / count * piece;
}

/* The values of the pieces add up to @value exactly. */
static inline int64_t trace_piece_value(int64_t value, uint64_t piece, uint64_t count)
{
	int64_t rest = value % (int64_t)count;

	return value / (int64_t)count + (piece < value_size(rest) ? COMPARE(rest, 0) : 0);
}
