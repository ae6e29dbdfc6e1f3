/*
 * Which generated function was at which address, and when.
 *
 * A jitdump never says that code has been freed, so a load lasts until a later one covers it. The
 * present loads are in a tree of disjoint ranges. Each load keeps the ranges that it replaced, and
 * a lookup for an earlier time descends through those. A load adds at most three ranges, so time
 * and memory are linear in the number of loads.
 *
 * Any number of threads may look up loads while no thread changes the timeline.
 */
#pragma once

#include "daemon/binary/jitdump/function.h"

struct jit_load {
	uint64_t start, end, time;
	uint64_t index; /* the number that the JIT gave the function */
	/* A reference. NULL stands for memory whose contents are unknown from `time` on. */
	struct jit_function *function;
	bool is_first; /* no earlier load has overlapped it */

	/* Private. */
	unsigned int references;
	struct jit_range *replaced; /* ascending */
	size_t replaced_count;
	struct jit_load *next; /* in the list of loads that have `replaced` */
};

/* Starts as zeros. */
struct jit_timeline {
	void *present; /* a tree of struct jit_range, for tsearch() */
	struct jit_load *oldest, *newest;
	size_t bytes; /* the memory that it takes, with its functions */
	bool has_reuse;
};

/* Leaves the timeline empty. */
void jit_timeline_deinit(struct jit_timeline *timeline);

/*
 * Adds a load with the first five fields of @model, and takes the reference to its function. The
 * range must not be empty.
 */
void jit_timeline_add(struct jit_timeline *timeline, const struct jit_load *model);

/*
 * Returns the last load that covered @address at @time. Returns NULL if there was none, or if it
 * has been forgotten.
 */
const struct jit_load *jit_timeline_find(const struct jit_timeline *timeline, uint64_t address,
					 uint64_t time);

/* Forgets the loads that were replaced before @time. */
void jit_timeline_forget(struct jit_timeline *timeline, uint64_t time);

/* The memory that all timelines and all functions take together. */
size_t jit_timelines_bytes(void);
