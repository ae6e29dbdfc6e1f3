#include "daemon/sources/spe/aux_ring.h"

#include <string.h>
#include <sys/param.h>

void aux_ring_update(struct aux_ring *ring)
{
	ring->head = __atomic_load_n(&ring->page->aux_head, __ATOMIC_ACQUIRE);
}

void aux_ring_note(struct aux_ring *ring, const struct perf_event_header *header,
		   struct cursor body, struct perf_losses *losses)
{
	uint64_t offset;

	if (perf_losses_add(losses, header, body, &offset))
		array_append(&ring->breaks, offset);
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
	/* The copy must be complete before the hardware may write there again. */
	__atomic_store_n(&ring->page->aux_tail, tail + size, __ATOMIC_SEQ_CST);
	return true;
}
