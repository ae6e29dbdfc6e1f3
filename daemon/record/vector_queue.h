/*
 * Holds walked samples until their vector registers have arrived, which can take until the sampled
 * task next runs. Samples leave in the order in which they came. Only the main thread uses it.
 */
#pragma once

#include "daemon/record/stack_walk.h"

/* Starts as zeros, apart from the first two fields. */
struct vector_queue {
	void (*release)(void *context, const struct sample *sample,
			const struct walked_stack *stack);
	void *context;

	struct held_sample *held; /* a hash table, which also keeps the order of arrival */
	size_t held_bytes;
};

/* Releases @sample at once if nothing is ahead of it and it awaits nothing, or else copies it. */
void vector_queue_add(struct vector_queue *queue, const struct sample *sample,
		      const struct walked_stack *stack);

/* See sample_consumer.add_vectors. */
void vector_queue_complete(struct vector_queue *queue, uint64_t time, uint32_t cpu,
			   const uint8_t *values);

/* Releases the samples that are complete, or that have waited too long by @now. */
void vector_queue_release_ready(struct vector_queue *queue, uint64_t now);

/* Releases every sample, with or without its vector registers. */
void vector_queue_flush(struct vector_queue *queue);
