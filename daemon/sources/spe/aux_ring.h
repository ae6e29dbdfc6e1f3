/*
 * Reads the AUX area of a perf event. The hardware writes up to `aux_head`, and never past
 * `aux_tail`. Both count the bytes since the start and never wrap; only positions in the area do.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/base/memory.h"
#include "daemon/sources/spe/decoder.h"
#include "unwind/cursor.h"

/* Set the first three fields, and leave the others as zeros. */
struct aux_ring {
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size; /* a power of two */

	uint64_t head;
	ARRAY(uint64_t) breaks; /* where the data stops in mid-record, in ascending order */
};

/*
 * Notes how much has been written so far. Afterwards, pass the event's new records to
 * aux_ring_note(). The kernel writes those before it moves the head, so none will be missing.
 */
void aux_ring_update(struct aux_ring *ring);
void aux_ring_note(struct aux_ring *ring, const struct perf_event_header *header,
		   struct cursor body, struct perf_losses *losses);

/*
 * Moves data to @decoder, and gives the space back to the kernel. Returns false if there was none.
 */
bool aux_ring_fill(struct aux_ring *ring, struct spe_decoder *decoder);
