/*
 * A difference is a profile that also holds the samples of its base, negated and labelled with
 * BASE_LABEL_KEY, as pprof's -diff_base makes it. Summing gives the change, and the two sides can
 * still be told apart. comparison.h makes the sides' lengths or totals equal.
 */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/profile/totals.h"

/* Returns, for each label set, whether its samples belong to the base. The caller frees it. */
bool *profile_find_base(const struct profile *profile);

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
 * Multiplies the values of one type on one @side. Each value's rounding error is carried into the
 * next, so that the sum stays right.
 */
void profile_scale_side(struct profile *profile, size_t type, uint8_t side, double factor);

static inline void profile_scale(struct profile *profile, size_t type, double factor)
{
	profile_scale_side(profile, type, ON_NEWER_SIDE, factor);
}

/*
 * Replaces the counts of samples by those that sampling with @period would have given, so that
 * they can be compared with counts that were taken at that period.
 */
void profile_recount(struct profile *profile, int64_t period);

/* Makes @profile its difference from @base. Fails as profile_merge() does. */
int profile_subtract(struct profile *profile, const struct profile *base);
