/* Cuts and trims a profile to fit Pyroscope's default limits. */
#pragma once

#include "daemon/profile/profile.h"

/* Pyroscope stores each distinct set of labels as a series. Starts as zeros, apart from `limit`. */
struct series_table {
	ARRAY(struct series {
		char *labels;
		uint64_t last_used;
	})
	known;
	size_t limit;
};

/*
 * Returns an upper bound on the uncompressed pprof size of a profile that the functions below made.
 */
size_t push_size_bound(const struct profile *profile);

/*
 * Returns a profile of the samples from `*next` on, as many as one request takes, and moves `*next`
 * past them. It keeps the labels comm, unit and container_id. Beyond the limit on series, comm is
 * "other".
 */
struct profile *push_part_make(const struct profile *whole, size_t *next,
			       struct series_table *series);

/*
 * Does the same for all of @whole, for a scraper that forwards it as one request. If that would be
 * too large, the lightest stacks keep only their leaf, or no frame, under "[truncated: push-size]".
 */
struct profile *push_whole_make(const struct profile *whole, struct series_table *series);
