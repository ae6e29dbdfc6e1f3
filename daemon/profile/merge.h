/*
 * Sums profiles, as pprof does. The size of the sum grows with the number of distinct samples, not
 * with the number of profiles.
 */
#pragma once

#include "daemon/profile/copy.h"

/*
 * Adds @from to @into, which may come straight from profile_new(). The time becomes the earliest,
 * and durations and accounts add up. If the sample types differ, returns -EINVAL and leaves @into
 * unchanged.
 */
int profile_merge(struct profile *into, const struct profile *from);

/*
 * Like profile_merge(), but keeps only the labels and the detail that @options name. Samples that
 * become equal are summed, so a known stack with a new pid or address takes no more memory.
 */
int profile_merge_reduced(struct profile *into, const struct profile *from,
			  struct copy_options options);

/* Lists the sample types, as in "samples/count, cpu/nanoseconds". The caller frees the text. */
char *profile_describe_types(const struct profile *profile);
