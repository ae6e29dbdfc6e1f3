/*
 * A lock that threads get in the order in which they ask for it. A mutex would go straight back to
 * a thread that releases it and asks again, so a long job could keep a short one waiting.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct turns {
	pthread_mutex_t lock;
	pthread_cond_t advanced;
	uint64_t next_ticket, now_serving;
};

#define TURNS_INITIALIZER                                                                          \
	{                                                                                          \
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0                          \
	}

static inline void turn_take(struct turns *turns)
{
	pthread_mutex_lock(&turns->lock);
	for (uint64_t ticket = turns->next_ticket++; turns->now_serving != ticket;)
		pthread_cond_wait(&turns->advanced, &turns->lock);
	pthread_mutex_unlock(&turns->lock);
}

static inline void turn_end(struct turns *turns)
{
	pthread_mutex_lock(&turns->lock);
	turns->now_serving++;
	pthread_cond_broadcast(&turns->advanced);
	pthread_mutex_unlock(&turns->lock);
}
