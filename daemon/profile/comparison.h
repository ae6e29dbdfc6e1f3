/*
 * Scales the two sides of a difference, and remembers how. The facts are kept in one comment of the
 * profile, so they survive every copy, and a saved difference still has them.
 */
#pragma once

#include "daemon/profile/difference.h"

enum comparison_scaling {
	SCALING_NONE,
	SCALING_PER_SECOND,   /* both sides stand for the duration of the longer one */
	SCALING_EQUAL_TOTALS, /* the newer side has the total of the base */
};

struct comparison {
	enum comparison_scaling scaling;
	/* In nanoseconds, or 0 if unknown. The newer side's is the profile's own duration. */
	uint64_t base_duration;
	/* What each side's values of the default type have been multiplied by. */
	struct totals factor;
	/* What one real sample adds to each side's sample type "samples". 0 if unknown. */
	struct totals count_of_sample;
};

/* A profile without the comment counts as not scaled. */
struct comparison profile_comparison(const struct profile *profile);
void profile_set_comparison(struct profile *profile, struct comparison comparison);
bool comment_is_comparison(const char *comment);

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
