/*
 * Reads perf's side-band records, those of mappings, forks, execs and exits, from one CPU's ring
 * into a queue that all CPUs share.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/process/event.h"
#include "daemon/sources/source.h"
#include "unwind/cursor.h"

/* Starts as zeros. Owns the paths of its events. */
struct event_queue {
	ARRAY(struct process_event) events;
	size_t next;
};

struct sideband {
	int fd;
	struct perf_event_mmap_page *ring; /* NULL while closed */
	uint64_t last_time;
};

/* Sets the attributes that all events which write to one ring must have in common. */
void sideband_attribute_init(struct perf_event_attr *attribute);

/*
 * Opens the event that reports on the processes of @cpu, maps its ring, and adds it to @epoll.
 * Returns a negative errno, without a message. Close @sideband even if this fails.
 */
int sideband_open(struct sideband *sideband, int cpu, int epoll);

/* The same for any event whose records end with a time. @cgroup is a descriptor, or -1 for all. */
int sideband_open_event(struct sideband *sideband, struct perf_event_attr attribute, int cgroup,
			int cpu, int epoll);
void sideband_close(struct sideband *sideband);
void sideband_read(struct sideband *sideband, struct event_queue *queue,
		   struct capture_counts *counts);

static inline bool sideband_has_records(const struct sideband *sideband)
{
	return sideband->ring && __atomic_load_n(&sideband->ring->data_head, __ATOMIC_RELAXED) !=
					 sideband->ring->data_tail;
}

/*
 * Passes each new record to @visit; @body ends before the time. Returns whether records may have
 * been lost since sideband->last_time.
 */
bool sideband_visit(struct sideband *sideband,
		    void (*visit)(void *context, const struct perf_event_header *header,
				  struct cursor body, uint64_t time),
		    void *context);

/* Returns false for a record that changes no process. In either case, free event->path. */
bool sideband_record_parse(const struct perf_event_header *header, struct cursor *c,
			   struct process_event *event);

/* Notes that events may be missing from @since until now. */
void event_queue_add_loss(struct event_queue *queue, uint64_t since);

/* Puts the events that were not yet taken in order of time. */
void event_queue_sort(struct event_queue *queue);
void event_queue_deinit(struct event_queue *queue);

/* The oldest event, if it is not later than @time. Valid until the queue is added to or sorted. */
static inline const struct process_event *event_queue_take(struct event_queue *queue, uint64_t time)
{
	if (queue->next == queue->events.count || queue->events.items[queue->next].time > time)
		return NULL;
	return &queue->events.items[queue->next++];
}
