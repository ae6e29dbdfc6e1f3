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

struct range_sum {
	/* The caller sets these. */
	uint64_t since;
	const struct filter *filter;
	struct copy_options kept;
	struct profile *profile; /* starts as profile_new() */

	size_t file_count; /* how many profiles have been added */
};

/*
 * Adds the selected samples of @file to the sum. A file that cannot be read or merged is left out
 * and named in the sum's account, since the others still answer the query. Fails with -EINVAL if
 * the filter cannot be applied.
 */
int range_sum_add(struct range_sum *sum, struct store_reader reader, const struct store_file *file);
