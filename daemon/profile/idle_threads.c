#include "daemon/profile/idle_threads.h"

#include "daemon/base/clock.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/profile/waits.h"

/* This is of the time in which a thread was not merely waiting for a CPU. */
#define MIN_SLEEP_SHARE 0.9
/* A candidate has this many sleeps, and one more for each second. */
#define MAX_SLEEPS 2
#define MIN_POOL_SIZE 4
#define MANY_PROCESSES 16
#define NO_SLEEP UINT32_MAX

/* The name of a function that waits for a lock has one of these: in C, Rust, Java and the kernel.
 */
static const char *const lock_words[] = {
	"mutex_lock",
	"mutex_timedlock",
	"mutex_clocklock",
	"rwlock_",
	"lll_lock_wait",
	"lock_contended",
	"ObjectMonitor::enter",
	"ReentrantLock.lock",
	"ReadLock.lock",
	"WriteLock.lock",
	"flock",
	"fcntl_setlk",
};

/* The sleeps of one thread at one user stack. */
struct sleep_key {
	uint32_t thread, stack;
};

struct sleep {
	int64_t time, count;
	bool is_for_lock;
};

struct thread {
	uint32_t process;
	int64_t time, runnable_time;
	uint32_t sleep; /* the one that makes it a candidate, or NO_SLEEP */
};

struct census {
	const struct profile *profile;
	struct intern pids, tids, stacks, sleep_keys;
	ARRAY(struct thread) threads;
	ARRAY(struct sleep) sleeps;
	uint32_t *sleep_of_sample;
	bool *is_lock; /* for each location */
};

static void census_deinit(struct census *census)
{
	intern_deinit(&census->pids);
	intern_deinit(&census->tids);
	intern_deinit(&census->stacks);
	intern_deinit(&census->sleep_keys);
	free(census->threads.items);
	free(census->sleeps.items);
	free(census->sleep_of_sample);
	free(census->is_lock);
}

static bool *locks_find(const struct profile *profile)
{
	bool *is_lock = new_array(bool, intern_count(&profile->locations));

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);

		for (size_t i = 0; i < location->line_count * ARRAY_SIZE(lock_words); i++) {
			uint32_t function = location->lines[i / ARRAY_SIZE(lock_words)].function;

			is_lock[id] |=
				strstr(profile_string(profile,
						      profile_function(profile, function)->name),
				       lock_words[i % ARRAY_SIZE(lock_words)]) != NULL;
		}
	}
	return is_lock;
}

static uint32_t number_add(const struct profile *profile, uint32_t set, const char *key,
			   struct intern *numbers)
{
	const struct profile_label *label = profile_find_label(profile, set, key);

	return intern_add(numbers, &(int64_t){ label ? label->number : 0 }, sizeof(int64_t));
}

/* The kernel frames of one wait differ between a sweep and its end, so they are left out. */
static uint32_t user_stack_add(struct census *census, const struct profile_sample *sample)
{
	const struct profile *profile = census->profile;
	size_t first = 0;

	while (first + 1 < sample->depth &&
	       location_is_kernel(profile, profile_location(profile, sample->locations[first])))
		first++;
	return intern_add(&census->stacks, sample->locations + first,
			  (sample->depth - first) * sizeof(uint32_t));
}

static void sample_count(struct census *census, uint32_t id)
{
	const struct profile *profile = census->profile;
	const struct profile_sample *sample = profile_sample(profile, id);
	const int64_t *values = profile_values(profile, id);
	int64_t time = values[profile->sample_types.count - 1];
	size_t state = label_set_state(profile, sample->label_set);
	struct sleep_key key = { .thread = number_add(profile, sample->label_set, "tid",
						      &census->tids) };

	if (key.thread == census->threads.count)
		array_append(&census->threads,
			     (struct thread){
				     number_add(profile, sample->label_set, "pid", &census->pids),
				     .sleep = NO_SLEEP });
	census->threads.items[key.thread].time += time;
	census->sleep_of_sample[id] = NO_SLEEP;
	if (state == RUNNABLE_INDEX)
		census->threads.items[key.thread].runnable_time += time;
	if (state != SLEEPING_INDEX)
		return;
	key.stack = user_stack_add(census, sample);
	census->sleep_of_sample[id] = intern_add(&census->sleep_keys, &key, sizeof(key));
	if (census->sleep_of_sample[id] == census->sleeps.count)
		array_append(&census->sleeps, (struct sleep){ 0 });

	struct sleep *sleep = &census->sleeps.items[census->sleep_of_sample[id]];

	sleep->time += time;
	sleep->count += values[0];
	for (size_t i = 0; i < sample->depth; i++)
		sleep->is_for_lock |= census->is_lock[sample->locations[i]];
}

/* Returns, for each sleep, whether it is idle. The caller frees the array. */
static bool *idle_sleeps_find(struct census *census)
{
	scoped_free size_t *pool_sizes = new_array(size_t, intern_count(&census->stacks));
	scoped_free bool *has_run = new_array(bool, intern_count(&census->pids));
	bool *is_idle = new_array(bool, census->sleeps.count);

	for (uint32_t id = 0; id < census->sleeps.count; id++) {
		const struct sleep_key *key = intern_key(&census->sleep_keys, id);
		const struct sleep *sleep = &census->sleeps.items[id];
		struct thread *thread = &census->threads.items[key->thread];

		if (sleep->time && !sleep->is_for_lock &&
		    (double)sleep->time >=
			    MIN_SLEEP_SHARE * (double)(thread->time - thread->runnable_time) &&
		    sleep->count <= MAX_SLEEPS + sleep->time / (int64_t)SECOND) {
			thread->sleep = id;
			pool_sizes[key->stack]++;
		}
	}
	array_for_each(thread, &census->threads)
		has_run[thread->process] |= thread->sleep == NO_SLEEP ||
					    census->sleeps.items[thread->sleep].time < thread->time;
	array_for_each(thread, &census->threads) {
		if (thread->sleep == NO_SLEEP)
			continue;

		const struct sleep_key *key = intern_key(&census->sleep_keys, thread->sleep);
		bool never_ran = census->sleeps.items[thread->sleep].time == thread->time;
		bool may_be_hung =
			!has_run[thread->process] && intern_count(&census->pids) < MANY_PROCESSES;

		is_idle[thread->sleep] =
			!may_be_hung && (never_ran || pool_sizes[key->stack] >= MIN_POOL_SIZE);
	}
	return is_idle;
}

void profile_label_idle_threads(struct profile **profile)
{
	const struct profile *from = *profile;
	size_t count = intern_count(&from->samples);
	scoped(census_deinit) struct census census = {
		from, .sleep_of_sample = new_array(uint32_t, count), .is_lock = locks_find(from)
	};

	for (size_t id = 0; id < count; id++)
		sample_count(&census, id);

	scoped_free bool *is_idle = idle_sleeps_find(&census);
	scoped(copier_deinit) struct copier copier = copier_make_new(from);

	for (size_t id = 0; id < count; id++) {
		const struct profile_sample *sample = profile_sample(from, id);
		uint32_t sleep = census.sleep_of_sample[id];
		uint32_t set =
			sleep != NO_SLEEP && is_idle[sleep]
				? copy_label_set_with(&copier, sample->label_set, IDLE_LABEL, "yes")
				: copy_label_set(&copier, sample->label_set);

		copy_stack(&copier, sample->locations, sample->depth);
		copy_sample_with_labels(&copier, id, set);
	}
	profile_replace(profile, copier.to);
}

bool sample_is_idle(const struct profile *profile, uint32_t id)
{
	return profile_find_label(profile, profile_sample(profile, id)->label_set, IDLE_LABEL);
}

struct profile *profile_without_idle(const struct profile *profile)
{
	size_t count = intern_count(&profile->samples), idle = 0;

	for (size_t id = 0; id < count; id++)
		idle += sample_is_idle(profile, id);
	if (!idle || idle == count)
		return NULL;

	scoped(copier_deinit) struct copier copier = copier_make_new(profile);

	for (size_t id = 0; id < count; id++) {
		if (!sample_is_idle(profile, id))
			copy_sample(&copier, id, profile_values(profile, id));
	}
	return copier.to;
}
