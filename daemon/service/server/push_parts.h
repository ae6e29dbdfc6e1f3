/* Cuts and trims a profile to fit Pyroscope's default limits. */
#pragma once

#include "daemon/profile/profile.h"

/* Each distinct set of labels is a series there. Starts as zeros, apart from the limit. */
struct series_table {
	ARRAY(struct series {
		char *labels;
		uint64_t last_used;
	})
	known;
	size_t limit;
};

/* No less than the size of @profile as pprof without compression, if these functions made it. */
size_t push_size_bound(const struct profile *profile);

/*
 * A profile of the samples from *@next on, as many as one request takes, and moves *@next past
 * them. It keeps the labels comm, unit and container_id; beyond the limit of series, comm is
 * "other".
 */
struct profile *push_part_make(const struct profile *whole, size_t *next,
			       struct series_table *series);

/*
 * The same for all of @whole, for a scraper that passes it on as one request. If that would be too
 * large, the lightest stacks keep only their leaf, or no frame, under "[truncated: push-size]".
 */
struct profile *push_whole_make(const struct profile *whole, struct series_table *series);
