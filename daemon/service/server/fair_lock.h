/*
 * A lock that threads get in the order in which they ask for it. A mutex would go straight back to
 * a thread that releases it and asks again, so a long job could keep a short one waiting.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct fair_lock {
	pthread_mutex_t mutex;
	pthread_cond_t advanced;
	uint64_t next_ticket, now_serving;
};

#define FAIR_LOCK_INITIALIZER                                                                      \
	{                                                                                          \
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0                          \
	}

static inline void fair_lock_acquire(struct fair_lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
	for (uint64_t ticket = lock->next_ticket++; lock->now_serving != ticket;)
		pthread_cond_wait(&lock->advanced, &lock->mutex);
	pthread_mutex_unlock(&lock->mutex);
}

static inline void fair_lock_release(struct fair_lock *lock)
{
	pthread_mutex_lock(&lock->mutex);
	lock->now_serving++;
	pthread_cond_broadcast(&lock->advanced);
	pthread_mutex_unlock(&lock->mutex);
}
