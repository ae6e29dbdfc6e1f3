/*
 * Reads the BPF ring buffer in place (the kernel's Documentation/bpf/ringbuf.rst).
 *
 * libbpf's reader cannot stop at a position noted earlier, and the order of samples and mappings
 * depends on that.
 */
#pragma once

#include "unwind/cursor.h"

struct sample_ring {
	uint64_t *consumer;
	const uint64_t *producer;
	const uint8_t *data; /* the kernel has it twice in a row, so no record wraps */
	size_t size;
	uint64_t next; /* the position of the first record that has not been taken */
	int fd;	       /* borrowed */
	size_t mapped; /* of `data` so far */
};

/* Returns a negative errno, without a message. */
int sample_ring_map(struct sample_ring *ring, int map_fd, size_t size);
void sample_ring_unmap(struct sample_ring *ring);

/* The position after the last record that has been started. */
uint64_t sample_ring_end(const struct sample_ring *ring);

/* Gives the next record, or returns false at @end. The record is valid until the next release. */
bool sample_ring_take(struct sample_ring *ring, uint64_t end, struct span *record);

/* Gives the kernel back the room of all records that were taken. */
void sample_ring_release(struct sample_ring *ring);

static inline size_t sample_ring_held(const struct sample_ring *ring)
{
	return ring->next - *ring->consumer;
}
