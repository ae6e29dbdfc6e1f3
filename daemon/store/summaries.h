/* Reads a range of time through the summaries that cover parts of it, and makes new summaries. */
#pragma once

#include "daemon/store/range.h"
#include "daemon/store/summary_names.h"

/* The labels that a summary of stacks keeps, ended by NULL. */
extern const char *const summary_label_keys[];

struct range_walk {
	struct store_reader reader;
	const struct store_listing *listing;
	enum summary_kind kind;
	size_t levels; /* how many levels may be used, from the shortest; 0 for none */

	/* These are called before and after each file, and can end the walk. */
	int (*before_file)(void *context);
	int (*after_file)(void *context, int result);
	/* This is told of a summary that cannot be read. */
	void (*discard)(const char *name);
	void *context;
};

/* Adds to @sum all that the store has in its range. Fails as range_sum_add() does. */
int range_walk(const struct range_walk *walk, struct range_sum *sum);

/*
 * Makes both summaries of @block, whose level is `walk.levels`. The caller frees them. They must
 * not be saved if this returns false: a profile could not be read, and may be mended under its
 * name.
 */
bool summaries_make(struct range_walk walk, struct store_block block,
		    struct profile *summaries[SUMMARY_KINDS]);
