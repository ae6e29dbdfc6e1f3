/*
 * The kernel's records that say which task ran, and with which mappings. Each CPU reports its own,
 * so a queue puts them into one order of time.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "daemon/base/memory.h"
#include "daemon/process/event.h"
#include "unwind/cursor.h"

/* The fields that `sample_id_all` appends to a record. A missing id is -1, and a missing time 0. */
struct record_trailer {
	uint64_t time;
	pid_t pid, tid;
	int cpu;
};

struct task_record {
	struct record_trailer trailer;
	uint64_t position; /* in the file, or in order of arrival; never 0 */
	uint64_t number;   /* in its queue, since compressed records share a position */
	struct perf_event_header header;
	size_t size;
	uint8_t body[];
};

/* Starts as zeros. */
struct task_queue {
	ARRAY(struct task_record *) records;
	size_t bytes;
	uint64_t added;

	/* These serve task_queue_advance(). */
	uint64_t newest, previous_newest;
	size_t bytes_after_round;
};

/* What the kernel reported as lost. Starts as zeros. */
struct perf_losses {
	uint64_t records; /* for which a ring had no room */
	uint64_t samples; /* perf repeats the total of `records` here when it ends */
	uint64_t throttles;
	uint64_t truncated_chunks; /* after which a trace paused, because its buffer was full */
	uint64_t collided_chunks;  /* in which the hardware had to skip samples */
};

typedef void task_record_visitor(void *context, const struct task_record *record);

/* Takes the fields in @sample_type off the end of @body. */
struct record_trailer record_trailer_take(struct cursor *body, uint64_t sample_type);

bool is_task_record(const struct perf_event_header *header);

static inline struct cursor task_record_body(const struct task_record *record)
{
	return (struct cursor){ .data = record->body, .size = record->size };
}

static inline bool is_switch(const struct task_record *record)
{
	uint32_t type = record->header.type;

	return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
	       type == PERF_RECORD_ITRACE_START;
}

/*
 * perf makes up a fork for each task that was already running when the recording began. Such a task
 * inherits nothing: records of its own name and mappings follow.
 */
static inline bool is_synthetic_fork(const struct task_record *record)
{
	return record->header.type == PERF_RECORD_FORK &&
	       (record->header.misc & PERF_RECORD_MISC_FORK_EXEC);
}

/* For a switch, finds the task that runs afterwards. Returns false if the record does not say. */
bool task_record_next_task(const struct task_record *record, pid_t *pid, pid_t *tid);

/* Returns whether the record changes a process. If it does, the caller frees event->path. */
bool task_record_event(const struct task_record *record, struct process_event *event);

/*
 * Counts any record that reports a loss. If the record says that a trace stops in the middle of one
 * of the trace's own records, returns true and sets *@break_offset to that place in the stream.
 */
bool perf_losses_add(struct perf_losses *losses, const struct perf_event_header *header,
		     struct cursor body, uint64_t *break_offset);

void task_queue_add(struct task_queue *queue, const struct perf_event_header *header,
		    struct cursor body, struct record_trailer trailer, uint64_t position);

/* Removes the records up to @time, and passes each to @apply, oldest first. */
void task_queue_flush(struct task_queue *queue, uint64_t time, task_record_visitor *apply,
		      void *context);

/*
 * Call this after each record of a file. At the end of one of perf's rounds, it flushes the records
 * that no later one can precede. A file without rounds is sorted about @max_bytes at a time.
 */
void task_queue_advance(struct task_queue *queue, bool ends_round, size_t max_bytes,
			task_record_visitor *apply, void *context);
void task_queue_deinit(struct task_queue *queue);
