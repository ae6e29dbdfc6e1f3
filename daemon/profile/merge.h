/* Sums profiles, as pprof does. The sum's size follows the distinct samples, not the profiles. */
#pragma once

#include "daemon/profile/copy.h"

/*
 * Adds @from to @into, which may come straight from profile_new(). The time becomes the earliest,
 * and durations and accounts add up. If their types differ, it returns -EINVAL with a message to be
 * freed, and @into stays as it was.
 */
int profile_merge(struct profile *into, const struct profile *from);

/*
 * The same, but keeps only the labels and the detail that @options name. Samples that then are
 * equal are summed, so a new pid or address for an old stack takes no more memory.
 */
int profile_merge_reduced(struct profile *into, const struct profile *from,
			  struct copy_options options);

/* Such as "samples/count, cpu/nanoseconds". */
char *profile_describe_types(const struct profile *profile);
