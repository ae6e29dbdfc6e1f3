#include "daemon/record/wakers.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/record/frame_table.h"

#define MAX_AGE (5 * SECOND)
/* The outer frames beyond these are left out. With the number of wakers, that bounds the memory. */
#define MAX_DEPTH 256
#define MAX_WAKERS 4096

static void waker_remove(struct wakers *wakers, struct waker *waker)
{
	HASH_DELETE(hh, wakers->by_tid, waker); /* NOLINT(clang-analyzer-unix.Malloc) */
	for (size_t i = 0; i < waker->depth; i++)
		frame_unref(&waker->frames[i]);
	free(waker);
}

static struct waker *waker_of(const struct wakers *wakers, int32_t tid)
{
	struct waker *waker;

	HASH_FIND_INT(wakers->by_tid, &tid, waker);
	return waker;
}

void wakers_add(struct wakers *wakers, const struct sample *sample,
		const struct walked_stack *stack)
{
	size_t depth = MIN(stack->depth, MAX_DEPTH);
	struct waker *old = waker_of(wakers, sample->wait->tid);
	struct waker *waker = allocated(malloc(sizeof(*waker) + depth * sizeof(struct frame)));

	if (old || HASH_COUNT(wakers->by_tid) == MAX_WAKERS)
		waker_remove(wakers, old ?: wakers->by_tid);
	*waker = (struct waker){ sample->wait->tid, sample->wait->start, sample->time,
				 .depth = depth };
	memcpy(waker->thread, sample->task.thread, COMM_SIZE);
	memcpy(waker->frames, stack->frames, depth * sizeof(struct frame));
	for (size_t i = 0; i < depth; i++)
		frame_ref(&waker->frames[i]);
	HASH_ADD_INT(wakers->by_tid, tid, waker);
}

const struct waker *wakers_find(const struct wakers *wakers, const struct sample_wait *wait)
{
	const struct waker *waker = waker_of(wakers, wait->tid);

	return waker && waker->start == wait->start ? waker : NULL;
}

/* The table is in the order of arrival. */
void wakers_expire(struct wakers *wakers, uint64_t now)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of uthash's list. */
	while (wakers->by_tid && wakers->by_tid->time + MAX_AGE < now)
		waker_remove(wakers, wakers->by_tid);
}
