/*
 * What a difference knows of its two sides beyond their samples. It is kept in one comment of the
 * profile, so it survives every copy, and a saved difference still has it.
 */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/profile/totals.h"

enum comparison_scaling {
	SCALING_NONE,
	SCALING_PER_SECOND,   /* both sides stand for the duration of the longer one */
	SCALING_EQUAL_TOTALS, /* the newer side has the total of the base */
};

/* These name the scalings in a saved profile and in JSON. */
extern const char *const scaling_names[SCALING_EQUAL_TOTALS + 1];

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
bool profile_has_comparison(const struct profile *profile);
bool comment_is_comparison(const char *comment);
