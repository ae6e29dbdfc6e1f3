/*
 * A difference is a profile that also holds the samples of its base, negated and labelled, as
 * pprof's -diff_base makes it. Summing gives the change, and either side can still be told apart.
 */
#pragma once

#include "daemon/profile/profile.h"

#define BASE_LABEL_KEY "pprof::base"

/* Sums of the sizes of one sample type's values. */
struct totals {
	double current, base;
};

/* What shares are taken of: the base, if there is one. */
static inline double totals_whole(struct totals totals)
{
	return totals.base > 0 ? totals.base : totals.current;
}

/* For each label set, whether its samples belong to the base. To be freed. */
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

/* For each location, the totals of the stacks through it, in the default type. To be freed. */
struct totals *profile_weigh_locations(const struct profile *profile);

/*
 * For each string, the sides on which it is a mapping's path or build id, or a source file.
 * @weights are from profile_weigh_locations(). To be freed.
 */
uint8_t *profile_find_string_sides(const struct profile *profile, const struct totals *weights);

/* Adds to @totals, which has an item for each sample type. */
void profile_add_totals(const struct profile *profile, struct totals *totals);

/*
 * Multiplies the values of one type, but not those of a base. Rounding errors are carried on, so
 * that sums stay true.
 */
void profile_scale(struct profile *profile, size_t type, double factor);

/*
 * Replaces the counts of samples by those that sampling with @period would have given, so that
 * they can be compared with counts that were taken at that period.
 */
void profile_recount(struct profile *profile, int64_t period);

/* Makes @profile its difference from @base. Fails as profile_merge() does. */
int profile_subtract(struct profile *profile, const struct profile *base);
