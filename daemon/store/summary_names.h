/*
 * A summary is a small profile that stands for all stored profiles that start within one block of
 * time. Blocks have three lengths, called levels, and start at multiples of their length.
 *
 * A summary's name ends in a hash of the names of its profiles. When one of them is added or
 * deleted, the block has another name, so a summary that is out of date is never looked for.
 */
#pragma once

#include "daemon/store/store_files.h"

enum summary_kind {
	SUMMARY_STACKS,
	SUMMARY_ACTIVITY, /* see daemon/profile/activity.h */
	SUMMARY_KINDS
};

#define SUMMARY_LEVELS 3

struct summary_level {
	uint64_t length;
	uint64_t step;	/* of the activity */
	size_t records; /* the most that a summary of stacks has, roughly */
};

/* The shortest comes first. */
extern const struct summary_level summary_levels[SUMMARY_LEVELS];

/* Adjoining profiles of a sorted list. */
struct store_block {
	const struct store_file *files;
	size_t count;
};

/* Removes the first block of that @level from @rest, which must not be empty, and returns it. */
struct store_block block_take(struct store_block *rest, size_t level);

/* Returns the time from the start of the first profile to the latest end. */
struct store_span block_span(struct store_block block);

/* The caller frees the name. */
char *summary_name(struct store_block block, size_t level, enum summary_kind kind);

/* The sizes of a store's summaries, by the name of the first profile in each. */
struct summary_sizes {
	struct intern first_profiles;
	ARRAY(uint64_t) bytes;
	uint64_t total;
};

/*
 * Deletes the summaries that do not match the profiles in @folder, since they hold what has been
 * deleted from the store. Returns the sizes of the others.
 */
struct summary_sizes summaries_prune(int folder);
void summary_sizes_deinit(struct summary_sizes *sizes);

/* Returns the size of the summaries whose first profile has that name. */
uint64_t summary_bytes_from(const struct summary_sizes *sizes, const char *profile);
