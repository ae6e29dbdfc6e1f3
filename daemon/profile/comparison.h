/* Scales the two sides of a difference, so that their totals or their lengths of time are equal. */
#pragma once

#include "daemon/profile/comparison_comment.h"
#include "daemon/profile/difference.h"

/*
 * Both functions take a difference from profile_subtract(). With @keeps_counts, they leave the
 * sample type "samples" as it is, unless it is the default type. That suits a view which shows only
 * the default type, and gives noise.h exact counts.
 */

/* Scales the newer side so that it has the base's total. @totals has an item for each type. */
void profile_scale_to_base(struct profile *profile, const struct totals *totals, bool keeps_counts);

/*
 * Makes the difference one of rates. The side that covers less time is scaled up to the duration of
 * the other, so no count is rounded away. A duration is the sum over the merged profiles, which
 * leaves out the gaps between them. Scales @totals too, which has an item for each type or is NULL.
 * Fails with -EINVAL if a side has no duration.
 */
int profile_scale_per_second(struct profile *profile, struct totals *totals, bool keeps_counts);

/* Returns the seconds that each side stands for after profile_scale_per_second(), or else 0. */
double profile_common_seconds(const struct profile *profile);
