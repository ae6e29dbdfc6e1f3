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

/* Adds to @totals, which has an item for each sample type. */
void profile_add_totals(const struct profile *profile, struct totals *totals);

/* Multiplies the values of one type. Rounding errors are carried on, so that sums stay true. */
void profile_scale(struct profile *profile, size_t type, double factor);

/* Makes @profile its difference from @base. Fails as profile_merge() does. */
int profile_subtract(struct profile *profile, const struct profile *base, char **error);
