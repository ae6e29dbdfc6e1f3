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

/*
 * A profile of the samples from *@next on, as many as one request takes, and moves *@next past
 * them. It keeps the labels comm, unit and container_id; beyond the limit of series, comm is
 * "other".
 */
struct profile *push_part_make(const struct profile *whole, size_t *next,
			       struct series_table *series);
