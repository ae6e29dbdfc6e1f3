#include "daemon/sources/perf_event/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "daemon/base/clock.h"

#define RING_SIZE (512 << 10)
/* After a burst of events, a queue that has grown past this is freed once it is empty. */
#define MAX_KEPT_EVENTS 4096
/* The size of an MMAP2 record with the longest path. */
#define MAX_RECORD_SIZE (PATH_MAX + 128)

void sideband_attribute_init(struct perf_event_attr *attribute)
{
	*attribute = (struct perf_event_attr){
		.size = sizeof(*attribute),
		/* Every record ends with its time, on the clock that BPF reads. */
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

int sideband_open(struct sideband *sideband, int cpu, int epoll)
{
	struct perf_event_attr attribute;

	sideband_attribute_init(&attribute);
	attribute.type = PERF_TYPE_SOFTWARE;
	attribute.config = PERF_COUNT_SW_DUMMY;
	attribute.mmap = attribute.mmap2 = attribute.task = 1;
	attribute.comm = attribute.comm_exec = 1;
	attribute.watermark = 1;
	attribute.wakeup_watermark = RING_SIZE / 8;
	return sideband_open_event(sideband, attribute, -1, cpu, epoll);
}

int sideband_open_event(struct sideband *sideband, struct perf_event_attr attribute, int cgroup,
			int cpu, int epoll)
{
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };
	scoped_fd fd = (int)syscall(SYS_perf_event_open, &attribute, cgroup, cpu, -1,
				    PERF_FLAG_FD_CLOEXEC | (cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP));

	if (fd < 0)
		return -errno;

	void *ring =
		mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	*sideband = (struct sideband){ take_fd(fd), ring, event_clock_now() };
	return epoll_ctl(epoll, EPOLL_CTL_ADD, sideband->fd, &readable) < 0 ? -errno : 0;
}

void sideband_close(struct sideband *sideband)
{
	if (!sideband->ring)
		return;
	munmap(take(sideband->ring), getpagesize() + RING_SIZE);
	close(sideband->fd);
}

static void mapping_parse(struct cursor *c, bool has_identity, struct process_event *event)
{
	event->kind = PROCESS_MAP;
	event->pid = (pid_t)cursor_uint(c, 4);
	event->tid = (pid_t)cursor_uint(c, 4);
	event->start = cursor_uint(c, 8);
	event->end = event->start + cursor_uint(c, 8);
	event->file_offset = cursor_uint(c, 8);
	if (has_identity) {
		unsigned int major = cursor_uint(c, 4), minor = cursor_uint(c, 4);

		event->file = (struct file_id){ makedev(major, minor), cursor_uint(c, 8) };
		event->generation = cursor_uint(c, 8);
		cursor_take(c, 8); /* protection and flags */
	}

	size_t size = cursor_left(c);

	event->path = allocated(strndup((const char *)cursor_take(c, size) ?: "", size));
}

/* The layouts are in linux/perf_event.h. */
bool sideband_record_parse(const struct perf_event_header *header, struct cursor *c,
			   struct process_event *event)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		mapping_parse(c, header->type == PERF_RECORD_MMAP2, event);
		return true;
	case PERF_RECORD_COMM:
		event->kind = PROCESS_EXEC;
		event->pid = event->tid = (pid_t)cursor_uint(c, 4);
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = header->type == PERF_RECORD_FORK ? PROCESS_FORK : PROCESS_EXIT;
		event->pid = (pid_t)cursor_uint(c, 4);
		event->parent = (pid_t)cursor_uint(c, 4);
		event->tid = (pid_t)cursor_uint(c, 4);
		return event->pid == event->tid;
	default:
		return false;
	}
}

static void ring_copy(const struct perf_event_mmap_page *ring, uint64_t position, void *to,
		      size_t size)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t offset = position % RING_SIZE;
	size_t first = MIN(size, RING_SIZE - offset);

	memcpy(to, data + offset, first);
	memcpy((char *)to + first, data, size - first);
}

bool sideband_visit(struct sideband *sideband,
		    void (*visit)(void *context, const struct perf_event_header *header,
				  struct cursor body, uint64_t time),
		    void *context)
{
	struct perf_event_mmap_page *ring = sideband->ring;
	uint64_t first = ring->data_tail, tail = first;
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

	while (tail < head) {
		uint8_t bytes[UINT16_MAX];
		struct perf_event_header header;

		ring_copy(ring, tail, &header, sizeof(header));
		ring_copy(ring, tail, bytes, header.size);
		tail += header.size;

		struct cursor body = { bytes, header.size - sizeof(uint64_t), sizeof(header),
				       false };

		memcpy(&sideband->last_time, bytes + body.size, sizeof(uint64_t));
		visit(context, &header, body, sideband->last_time);
	}
	__atomic_store_n(&ring->data_tail, tail, __ATOMIC_SEQ_CST);

	/*
	 * The kernel reports a loss only with the next record that fits, which may come after the
	 * samples that the loss would mislead. So a ring that was nearly full is assumed to have
	 * lost records, at any time from its last record until now.
	 */
	return __atomic_load_n(&ring->data_head, __ATOMIC_SEQ_CST) - first >
	       RING_SIZE - MAX_RECORD_SIZE;
}

struct destination {
	struct event_queue *queue;
	struct capture_counts *counts;
};

static void record_queue(void *context, const struct perf_event_header *header, struct cursor body,
			 uint64_t time)
{
	const struct destination *to = context;
	struct process_event event = { .time = time };

	if (header->type == PERF_RECORD_LOST) {
		cursor_take(&body, 8);
		to->counts->mapping_records_lost += cursor_uint(&body, 8);
	}
	to->counts->throttles += header->type == PERF_RECORD_THROTTLE;
	/* A process outside the reader's pid namespace has no pid. */
	if (sideband_record_parse(header, &body, &event) && event.pid > 0)
		array_append(&to->queue->events, event);
	else
		free(event.path);
}

void sideband_read(struct sideband *sideband, struct event_queue *queue,
		   struct capture_counts *counts)
{
	if (sideband_visit(sideband, record_queue, &(struct destination){ queue, counts }))
		event_queue_add_loss(queue, sideband->last_time);
}

void event_queue_add_loss(struct event_queue *queue, uint64_t since)
{
	array_append(&queue->events, (struct process_event){ .kind = PROCESS_EVENTS_LOST,
							     .time = since,
							     .lost_until = event_clock_now() });
}

static int event_compare(const void *left, const void *right)
{
	const struct process_event *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind);
}

static void taken_events_free(struct event_queue *queue)
{
	if (!queue->next)
		return;
	for (size_t i = 0; i < queue->next; i++)
		free(queue->events.items[i].path);
	queue->events.count -= queue->next;
	memmove(queue->events.items, queue->events.items + queue->next,
		queue->events.count * sizeof(struct process_event));
	queue->next = 0;
	if (!queue->events.count && queue->events.capacity > MAX_KEPT_EVENTS) {
		free(take(queue->events.items));
		queue->events.capacity = 0;
	}
}

void event_queue_sort(struct event_queue *queue)
{
	taken_events_free(queue);
	array_sort(&queue->events, event_compare);
}

void event_queue_deinit(struct event_queue *queue)
{
	queue->next = queue->events.count;
	taken_events_free(queue);
	free(queue->events.items);
}
