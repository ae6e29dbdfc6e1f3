/* Holds the stack that has woken a thread, until that thread runs and its wait is sampled. */
#pragma once

#include "daemon/base/hash_table.h"
#include "daemon/record/stack_walk.h"

struct waker {
	int32_t tid; /* with the start, this identifies the wait */
	uint64_t start, time;
	char thread[COMM_SIZE]; /* the name of the waker */
	UT_hash_handle hh;
	size_t depth;
	struct frame frames[]; /* each holds a reference to its owner */
};

/* It starts as zeros. */
struct wakers {
	struct waker *by_tid;
};

void wakers_add(struct wakers *wakers, const struct sample *sample,
		const struct walked_stack *stack);
/* Returns NULL if the wait has no waker. The result is valid until the next call of another kind.
 */
const struct waker *wakers_find(const struct wakers *wakers, const struct sample_wait *wait);
/* Forgets the wakers of threads that have not run for long, or all if @now is UINT64_MAX. */
void wakers_expire(struct wakers *wakers, uint64_t now);
