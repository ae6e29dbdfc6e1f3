/* Copies a record into a ring. The reader is woken only for every 2^wake_shift bytes that wait. */
#pragma once

#include "bpf/kernel.h"

/* In an NMI, __bpf_ringbuf_reserve() also fails while another CPU holds its lock for a moment. */
#define RING_TRIES 4

/* Returns false if the ring is full. With @urgent, the reader is woken in any case. */
static inline bool ring_output(void *ring, void *record, uint64_t size, uint32_t wake_shift,
			       bool urgent)
{
	uint64_t waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

	urgent |= (waiting + size) >> wake_shift != waiting >> wake_shift;
	for (int i = 0; i < RING_TRIES; i++) {
		if (!bpf_ringbuf_output(ring, record, size,
					urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
			return true;
	}
	return false;
}
