/*
 * Sums one range of time for a query.
 *
 * Queries take turns, one file at a time. So a long query only slows the others down, merging never
 * takes more than one CPU from capture, and only one decoded file is in memory. The sums are
 * bounded too: one query at a time may grow beyond SMALL_MERGED_MIB, and then up to MAX_MERGED_MIB.
 */
#pragma once

#include "daemon/service/server/open_interval.h"
#include "daemon/store/summaries.h"

/* It starts as zeros, but for the fields that the caller sets. */
struct range_merge {
	/* The caller sets these, and those of `sum` that range.h names. */
	const struct request *request;
	const struct store_view *view;
	size_t levels; /* of the summaries that may be used */
	struct range_sum sum;

	bool lacks_task_ids; /* the range had too many */
	bool is_large;	     /* it holds the right to much memory */
};

/* Tells whether the profiles of the range would take more than about half a second to read. */
bool range_is_long(const struct store_view *view, uint64_t since, uint64_t until);

/*
 * Fails with -E2BIG if the sum takes too much memory, and with -EINVAL if the filter cannot be
 * applied or the client has left. If the query has a sum already, pass that as @other.
 */
int range_merge_run(struct range_merge *merge, struct range_merge *other);
void range_merge_deinit(struct range_merge *merge);
