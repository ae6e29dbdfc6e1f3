/* Applies --since and --until, or the base's, to each profile that `unspool report` reads. */
#pragma once

#include "daemon/cli/report/report_options.h"
#include "daemon/store/range.h"

/* Counts the profiles that are also in the other side's range of time. */
struct shared_profiles {
	size_t left_to_neither, on_both_sides;
	uint64_t neither_start, neither_end; /* the time that those left to neither cover */
};

struct report_range {
	/* These are copies, in which a time with + is replaced once the input's start is known. */
	struct report_sources own, other_side;
	/* The earliest date so far, or UINT64_MAX. Once resolved, it is 0 if no input has one. */
	uint64_t start;

	/* The other side's files and folders, if either side has a range of time. */
	struct intern other_files;
	bool is_shared; /* the current path is among `other_files` */
	struct uncut_profiles uncut;
	struct shared_profiles shared;
};

struct report_range report_range_make(const struct report_sources *own,
				      const struct report_sources *other_side);
void report_range_deinit(struct report_range *range);

/* If a time counts from the start of the input, note the start of each input, and then resolve. */
bool report_range_needs_start(const struct report_range *range);
void report_range_note_start(struct report_range *range, int64_t start);
int report_range_resolve(struct report_range *range);

/* Call this before the profiles of each file or folder that the user has named. */
void report_range_begin_path(struct report_range *range, const char *path);

bool report_range_overlaps(const struct report_range *range, struct store_span span);

/*
 * Cuts `*profile` to the range. @stored is the span in its name if it is of a store, or else NULL.
 * Returns 1 if the profile is to be used, 0 if not, or a negative errno.
 */
int report_range_apply(struct report_range *range, struct profile **profile, const char *name,
		       const struct store_span *stored);
