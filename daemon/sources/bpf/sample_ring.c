#include "daemon/sources/bpf/sample_ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/base/memory.h"

/* Each page takes the kernel time to map, and a short run reaches only a few. */
#define MAP_STEP (512ul << 10)

int sample_ring_map(struct sample_ring *ring, int map_fd, size_t size)
{
	size_t page_size = getpagesize(), total = 2 * page_size + 2 * size;
	uint8_t *room = mmap(NULL, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return -errno;
	*ring = (struct sample_ring){ .consumer = (void *)room,
				      .producer = (void *)(room + page_size),
				      .data = room + 2 * page_size,
				      .size = size,
				      .fd = map_fd };
	if (mmap(room, page_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, map_fd, 0) ==
		    MAP_FAILED ||
	    mmap(room + page_size, page_size, PROT_READ, MAP_SHARED | MAP_FIXED, map_fd,
		 (off_t)page_size) == MAP_FAILED)
		return -errno;
	return 0;
}

void sample_ring_unmap(struct sample_ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, 2 * (getpagesize() + ring->size));
	*ring = (struct sample_ring){ 0 };
}

static void data_map_until(struct sample_ring *ring, size_t end)
{
	if (end <= ring->mapped)
		return;

	const uint8_t *start = ring->data + ring->mapped;
	size_t size = MIN(roundup(end, MAP_STEP), 2 * ring->size) - ring->mapped;

	if (mmap((void *)start, size, PROT_READ, MAP_SHARED | MAP_FIXED, ring->fd,
		 start - (const uint8_t *)ring->consumer) == MAP_FAILED)
		allocated(NULL);
	ring->mapped += size;
}

uint64_t sample_ring_end(const struct sample_ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool sample_ring_take(struct sample_ring *ring, uint64_t end, struct span *record)
{
	if (ring->next == end)
		return false;

	size_t offset = ring->next & (ring->size - 1);
	const uint8_t *header = ring->data + offset;
	uint32_t size;

	data_map_until(ring, offset + BPF_RINGBUF_HDR_SZ);
	/*
	 * Another CPU may still be copying the record, which takes microseconds. The programs never
	 * discard a record, so the other flag cannot be set.
	 */
	while ((size = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE)) &
	       BPF_RINGBUF_BUSY_BIT)
		sched_yield();
	data_map_until(ring, offset + BPF_RINGBUF_HDR_SZ + size);
	*record = (struct span){ .data = header + BPF_RINGBUF_HDR_SZ, .size = size };
	ring->next += (BPF_RINGBUF_HDR_SZ + size + 7) & ~(size_t)7;
	return true;
}

void sample_ring_release(struct sample_ring *ring)
{
	__atomic_store_n(ring->consumer, ring->next, __ATOMIC_RELEASE);
}
