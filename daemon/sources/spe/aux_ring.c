#include "daemon/sources/spe/aux_ring.h"

#include <sys/param.h>

#include "daemon/sources/perf_data/task_record.h"

void aux_ring_update(struct aux_ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
}

void aux_ring_note(struct aux_ring *ring, const struct perf_event_header *header,
		   struct cursor body, struct spe_faults *faults)
{
	if (!loss_record_count(header, body, faults))
		return;

	uint64_t offset = cursor_uint(&body, 8);

	array_append(&ring->breaks, offset + cursor_uint(&body, 8));
}

bool aux_ring_fill(struct aux_ring *ring, struct spe_decoder *decoder)
{
	uint64_t tail = ring->page->aux_tail, *breaks = ring->breaks.items;

	while (ring->breaks.count && breaks[0] <= tail) {
		spe_decoder_break(decoder);
		memmove(breaks, breaks + 1, --ring->breaks.count * sizeof(*breaks));
	}

	uint64_t end = ring->breaks.count ? MIN(ring->head, breaks[0]) : ring->head;

	if (end <= tail)
		return false;

	size_t capacity, position = tail & (ring->size - 1);
	uint8_t *space = spe_scanner_space(&decoder->scanner, &capacity);
	size_t size = MIN(MIN(end - tail, ring->size - position), capacity);

	memcpy(space, ring->data + position, size);
	decoder->scanner.size += size;
	/* Our reads must be done before the hardware may write there again. */
	__atomic_store_n(&ring->page->aux_tail, tail + size, __ATOMIC_SEQ_CST);
	return true;
}
