#include "daemon/sources/bpf/sample_ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

int sample_ring_map(struct sample_ring *ring, int map_fd, size_t size)
{
	size_t page_size = getpagesize();
	void *consumer = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);

	if (consumer == MAP_FAILED)
		return -errno;

	void *producer =
		mmap(NULL, page_size + 2 * size, PROT_READ, MAP_SHARED, map_fd, (off_t)page_size);

	if (producer == MAP_FAILED) {
		int error = errno;

		munmap(consumer, page_size);
		return -error;
	}
	*ring = (struct sample_ring){ consumer, producer, (uint8_t *)producer + page_size, size,
				      0 };
	return 0;
}

void sample_ring_unmap(struct sample_ring *ring)
{
	if (!ring->consumer)
		return;
	munmap(ring->consumer, getpagesize());
	munmap((void *)ring->producer, getpagesize() + 2 * ring->size);
	*ring = (struct sample_ring){ 0 };
}

uint64_t sample_ring_end(const struct sample_ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool sample_ring_take(struct sample_ring *ring, uint64_t end, struct span *record)
{
	if (ring->next == end)
		return false;

	const uint8_t *header = ring->data + (ring->next & (ring->size - 1));
	uint32_t size;

	/*
	 * Another CPU may still be copying the record, which takes microseconds. The programs never
	 * discard a record, so the other flag cannot be set.
	 */
	while ((size = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE)) &
	       BPF_RINGBUF_BUSY_BIT)
		sched_yield();
	*record = (struct span){ .data = header + BPF_RINGBUF_HDR_SZ, .size = size };
	ring->next += (BPF_RINGBUF_HDR_SZ + size + 7) & ~(size_t)7;
	return true;
}

void sample_ring_release(struct sample_ring *ring)
{
	__atomic_store_n(ring->consumer, ring->next, __ATOMIC_RELEASE);
}
