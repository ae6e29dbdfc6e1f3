/*
 * The times of a profile's samples.
 *
 * A `profile_sample` is a record that sums many samples with one stack and one set of labels. A
 * profile that has times also lists when each of those samples was taken. A copier carries the
 * times along with their records.
 *
 * The records stay the truth about amounts. A time only has shares, one for each sample type, which
 * say how its record's values are divided among that record's times. So the parts of a record
 * always add up to it exactly. A file's shares must also add up to the values, so drop the times
 * of a profile whose records are scaled.
 */
#pragma once

#include "daemon/profile/profile.h"

/* The most times in one profile. Each takes 16 bytes of memory. */
#define MAX_TIMES (1 << 24)
/* The most sample types in a profile that has times. */
#define MAX_TIMED_TYPES 8

/* Samples with equal lengths and shares have one of these in common. */
struct time_weight {
	/*
	 * A wait's length is in nanoseconds. An instant has 0, and so does a wait from a file if it
	 * began and ended within one millisecond.
	 */
	uint64_t length;
	uint64_t shares[];
};

/* Returns the id of a weight. @values has one for each of @width sample types. */
uint32_t time_weight_add(struct intern *weights, uint64_t length, const int64_t *values,
			 size_t width);

static inline const struct time_weight *profile_time_weight(const struct profile *profile,
							    const struct sample_time *time)
{
	return intern_key(&profile->times.weights, time->weight);
}

/* Returns @part divided by @whole of @value, rounded. If @part is the whole, that is exact. */
int64_t value_part(int64_t value, double part, double whole);

/* Returns the end of the profile's time. That of a merge is not its start plus its duration. */
static inline uint64_t profile_end(const struct profile *profile)
{
	return profile->account.start ? profile->account.end
				      : (uint64_t)profile->time + profile->duration;
}

/* Frees the times, and notes @why the profile has none. */
void profile_drop_times(struct profile *profile, enum times_state why);

void times_sort(struct sample_times *times);
bool times_are_in_order(const struct sample_times *times);

/* Returns a copy of the times, in order. The caller frees `items`. */
struct sample_times profile_times_in_order(const struct profile *profile);

/*
 * Returns the value of sample type @type for each of @times, which must be all the times of
 * @profile. The caller frees the array.
 */
int64_t *profile_time_values(const struct profile *profile, const struct sample_times *times,
			     size_t type);

/*
 * Replaces `*profile`, which must have times, by its part from @since up to @until. A wait that
 * crosses either end is divided. Parts that adjoin add up to the whole exactly.
 */
void profile_cut(struct profile **profile, uint64_t since, uint64_t until);

/* Moves the profile, with its times, so that it starts at @time. */
void profile_move(struct profile *profile, int64_t time);
