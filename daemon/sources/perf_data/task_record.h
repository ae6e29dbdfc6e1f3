/*
 * The kernel's records that say who ran, and with which mappings; and a queue that puts them in
 * order of time, as each CPU's arrive apart from the others'.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "daemon/base/memory.h"
#include "daemon/sources/spe/decoder.h"
#include "unwind/cursor.h"

/* What `sample_id_all` appends to a record. A field that it lacks is -1, or 0 for the time. */
struct record_trailer {
	uint64_t time;
	pid_t pid, tid;
	int cpu;
};

struct task_record {
	struct record_trailer trailer;
	uint64_t position; /* in the file, or in order of arrival; never 0 */
	struct perf_event_header header;
	size_t size;
	uint8_t body[];
};

/* Starts as zeros. */
struct task_queue {
	ARRAY(struct task_record *) records;
	size_t bytes;
};

/* Takes the fields in @sample_type off the end of @body. */
struct record_trailer record_trailer_take(struct cursor *body, uint64_t sample_type);

bool is_task_record(const struct perf_event_header *header);

/* Counts a record that tells of a loss. Returns whether it says that a chunk ends in mid-record. */
bool loss_record_count(const struct perf_event_header *header, struct cursor body,
		       struct spe_faults *faults);

void task_queue_add(struct task_queue *queue, const struct perf_event_header *header,
		    struct cursor body, struct record_trailer trailer, uint64_t position);

/* Removes the records up to @time, and passes each to @apply, oldest first. */
void task_queue_flush(struct task_queue *queue, uint64_t time,
		      void (*apply)(void *context, const struct task_record *record),
		      void *context);
void task_queue_deinit(struct task_queue *queue);
