/*
 * Reads the AUX area of a perf event. The hardware writes up to `aux_head`, and never past
 * `aux_tail`. Both count bytes from the start and never wrap; positions in the area do.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/base/memory.h"
#include "daemon/sources/spe/decoder.h"
#include "unwind/cursor.h"

/* Set the first three. */
struct aux_ring {
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size; /* a power of two */

	uint64_t head;
	ARRAY(uint64_t) breaks; /* where the data stops in mid-record, in ascending order */
};

/*
 * Takes what has been written until now. Afterwards, pass the event's new records to
 * aux_ring_note(): the kernel writes those before it moves the head, so none will be missing.
 */
void aux_ring_update(struct aux_ring *ring);
void aux_ring_note(struct aux_ring *ring, const struct perf_event_header *header,
		   struct cursor body, struct spe_faults *faults);

/* For a decoder that needs more. Gives the room back to the kernel. False if there was nothing. */
bool aux_ring_fill(struct aux_ring *ring, struct spe_decoder *decoder);
