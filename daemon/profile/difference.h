/*
 * A difference is a profile that also holds the samples of its base, negated and labelled with
 * BASE_LABEL_KEY, as pprof's -diff_base makes it. Summing gives the change, and the two sides can
 * still be told apart.
 */
#pragma once

#include "daemon/profile/profile.h"

/* The sums of the absolute values of one sample type, on the newer side and in the base. */
struct totals {
	double current, base;
};

/* Returns the total that percentages refer to, which is the base's if there is a base. */
static inline double totals_whole(struct totals totals)
{
	return totals.base > 0 ? totals.base : totals.current;
}

/* Returns, for each label set, whether its samples belong to the base. The caller frees it. */
bool *profile_find_base(const struct profile *profile);

enum {
	ON_NEWER_SIDE = 1,
	ON_BASE_SIDE = 2,
	ON_BOTH_SIDES = ON_NEWER_SIDE | ON_BASE_SIDE
};

static inline uint8_t totals_sides(struct totals totals)
{
	return (totals.current > 0 ? ON_NEWER_SIDE : 0) | (totals.base > 0 ? ON_BASE_SIDE : 0);
}

static inline void totals_add(struct totals *sum, struct totals more)
{
	sum->current += more.current;
	sum->base += more.base;
}

/*
 * Returns, for each location, the totals of the stacks through it, in the default sample type. The
 * caller frees the array.
 */
struct totals *profile_weigh_locations(const struct profile *profile);

/*
 * Returns, for each string, the sides on which it is a mapping's path or build id, or a source
 * file. @weights are from profile_weigh_locations(). The caller frees the array.
 */
uint8_t *profile_find_string_sides(const struct profile *profile, const struct totals *weights);

/* Adds the values of all samples to @totals, which has an item for each sample type. */
void profile_add_totals(const struct profile *profile, struct totals *totals);

/*
 * Multiplies the values of one type, except those of a base. Each value's rounding error is carried
 * into the next, so that the sum stays right.
 */
void profile_scale(struct profile *profile, size_t type, double factor);

/*
 * Replaces the counts of samples by those that sampling with @period would have given, so that
 * they can be compared with counts that were taken at that period.
 */
void profile_recount(struct profile *profile, int64_t period);

/* Makes @profile its difference from @base. Fails as profile_merge() does. */
int profile_subtract(struct profile *profile, const struct profile *base);
