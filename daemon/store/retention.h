/* Deletes the profiles that max-age and max-size leave no room for. Ages come from the journal. */
#pragma once

#include "daemon/store/journal.h"

struct retention_limits {
	uint64_t max_age, max_size; /* in nanoseconds and bytes */
};

struct retention_result {
	uint64_t deleted_files, kept_files, kept_bytes;
};

/*
 * Deletes only profiles that are in @journal, and never the newest. Their summaries go with them,
 * and count towards the size. If @logged_dir is not NULL, the deletions are logged, with that as
 * the folder's path. There is always a warning when max-size removes profiles that max-age would
 * have kept.
 */
struct retention_result retention_apply(int folder, const struct journal *journal,
					const struct retention_limits *limits,
					const char *logged_dir);
