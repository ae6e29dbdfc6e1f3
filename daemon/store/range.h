/* Selects the stored profiles of a range of time, and sums them. */
#pragma once

#include "daemon/profile/copy.h"
#include "daemon/profile/filter.h"
#include "daemon/store/store_files.h"

/*
 * Tells whether a profile overlaps the time from @since up to @until. If the two are equal, they
 * select the profile that covers that instant.
 */
bool range_overlaps(struct store_span span, uint64_t since, uint64_t until);

/*
 * A profile counts the samples that were lost just before it. If it is the first of a range that
 * starts at @since, they were lost outside the range, and this removes them from its account.
 */
void range_trim_losses(struct profile *profile, uint64_t since);

/* Counts the profiles whose times a range needed, and could not use. It starts as zeros. */
struct uncut_profiles {
	size_t count;
	uint64_t start, end; /* of all of them */
};

/*
 * Reduces `*profile`, which covers @span, to its part in the range. A profile without times stays
 * whole, and is added to @uncut.
 */
void range_cut(struct profile **profile, struct store_span span, uint64_t since, uint64_t until,
	       struct uncut_profiles *uncut);

/* Adds a notice to @sum if any profile was taken whole. */
void uncut_profiles_note(const struct uncut_profiles *uncut, struct profile *sum);

struct range_sum {
	/* The caller sets these. */
	uint64_t since, until;
	bool keeps_times;
	const struct filter *filter; /* a sum of activity has none */
	struct copy_options kept;
	bool thins; /* a sum with too many records is thinned out; see daemon/profile/thin.h */
	uint64_t activity_step;	    /* if this is not 0, the sum is of activity */
	struct range_sum *activity; /* a sum of activity that gets the same profiles, or NULL */

	struct profile *profile;
	size_t file_count; /* how many profiles have been added */
	struct uncut_profiles uncut;
	/* Both are from before the filter, and are kept only if `thins`. */
	double sample_count, thinning_variance;
};

/* Returns how many samples count as one independent draw, which is over 1 after thinning out. */
static inline double range_sum_count_of_draw(const struct range_sum *sum)
{
	return 1 + (sum->sample_count > 0 ? sum->thinning_variance / sum->sample_count : 0);
}

/* Call this before the first profile is added. It frees any earlier sum. */
void range_sum_reset(struct range_sum *sum);

/*
 * Adds the selected samples of @file to the sum. A file that cannot be read or merged is left out
 * and named in the sum's account, since the others still answer the query. Fails with -EINVAL if
 * the filter cannot be applied.
 */
int range_sum_add(struct range_sum *sum, struct store_reader reader, const struct store_file *file);

/* Does the same for `*profile`, which covers @span and may be replaced. */
int range_sum_add_profile(struct range_sum *sum, struct profile **profile, struct store_span span,
			  const char *name);
