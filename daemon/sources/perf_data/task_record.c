#include "daemon/sources/perf_data/task_record.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/sources/perf_event/sideband.h"

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* These samples were not lost, but left out by `perf record --filter`. */
#define LOST_SAMPLES_FILTERED (1 << 15)

struct record_trailer record_trailer_take(struct cursor *body, uint64_t sample_type)
{
	struct record_trailer trailer = { .pid = -1, .tid = -1, .cpu = -1 };
	size_t size = 8 * __builtin_popcountll(sample_type & TRAILER_FIELDS);
	struct cursor c = *body;

	if (size > cursor_left(body))
		return trailer;
	c.pos = body->size -= size;
	if (sample_type & PERF_SAMPLE_TID) {
		trailer.pid = (pid_t)cursor_uint(&c, 4);
		trailer.tid = (pid_t)cursor_uint(&c, 4);
	}
	if (sample_type & PERF_SAMPLE_TIME)
		trailer.time = cursor_uint(&c, 8);
	/* perf writes either 0 or all ones for a missing time. */
	if (trailer.time == UINT64_MAX)
		trailer.time = 0;
	cursor_take(&c, 8 * __builtin_popcountll(sample_type &
						 (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (sample_type & PERF_SAMPLE_CPU)
		trailer.cpu = (int)cursor_uint(&c, 4);
	return trailer;
}

bool is_task_record(const struct perf_event_header *header)
{
	switch (header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		/* `perf mem` and `perf record -d` also ask for mappings of data. */
		return !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return true;
	default:
		return false;
	}
}

/* After a switch in, the task is the one that made the record. Other kinds start with its ids. */
bool task_record_next_task(const struct task_record *record, pid_t *pid, pid_t *tid)
{
	struct cursor body = task_record_body(record);

	if (record->header.type != PERF_RECORD_ITRACE_START &&
	    !(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		*pid = record->trailer.pid;
		*tid = record->trailer.tid;
		return *tid >= 0;
	}
	/* A plain PERF_RECORD_SWITCH has no body, so its switch out names no task. */
	*pid = (pid_t)cursor_uint(&body, 4);
	*tid = (pid_t)cursor_uint(&body, 4);
	return !body.failed;
}

bool task_record_event(const struct task_record *record, struct process_event *event)
{
	struct cursor body = task_record_body(record);

	*event = (struct process_event){ .time = record->trailer.time };
	if (!is_synthetic_fork(record) && sideband_record_parse(&record->header, &body, event) &&
	    !body.failed)
		return true;
	free(event->path);
	return false;
}

bool perf_losses_add(struct perf_losses *losses, const struct perf_event_header *header,
		     struct cursor body, uint64_t *break_offset)
{
	if (header->type == PERF_RECORD_LOST) {
		cursor_take(&body, 8); /* the event's id */
		losses->records += cursor_uint(&body, 8);
	}
	if (header->type == PERF_RECORD_LOST_SAMPLES && !(header->misc & LOST_SAMPLES_FILTERED))
		losses->samples += cursor_uint(&body, 8);
	losses->throttles += header->type == PERF_RECORD_THROTTLE;
	if (header->type != PERF_RECORD_AUX)
		return false;

	uint64_t offset = cursor_uint(&body, 8), size = cursor_uint(&body, 8);
	uint64_t flags = cursor_uint(&body, 8);

	losses->truncated_chunks += !!(flags & PERF_AUX_FLAG_TRUNCATED);
	losses->collided_chunks += !!(flags & PERF_AUX_FLAG_COLLISION);
	*break_offset = offset + size;
	return flags & PERF_AUX_FLAG_PARTIAL;
}

void task_queue_add(struct task_queue *queue, const struct perf_event_header *header,
		    struct cursor body, struct record_trailer trailer, uint64_t position)
{
	size_t size = cursor_left(&body);
	struct task_record *record = allocated(malloc(sizeof(*record) + size));

	*record = (struct task_record){ trailer, position, queue->added++, *header, size };
	queue->newest = MAX(queue->newest, trailer.time);
	if (size)
		memcpy(record->body, body.data + body.pos, size);
	array_append(&queue->records, record);
	queue->bytes += sizeof(*record) + size;
}

static int record_compare(const void *left, const void *right)
{
	const struct task_record *a = *(struct task_record *const *)left;
	const struct task_record *b = *(struct task_record *const *)right;

	return COMPARE(a->trailer.time, b->trailer.time) ?: COMPARE(a->position, b->position) ?: COMPARE(a->number, b->number);
}

void task_queue_flush(struct task_queue *queue, uint64_t time, task_record_visitor *apply,
		      void *context)
{
	size_t kept = 0;

	array_sort(&queue->records, record_compare);
	array_for_each(record, &queue->records) {
		if ((*record)->trailer.time > time) {
			queue->records.items[kept++] = *record;
			continue;
		}
		apply(context, *record);
		queue->bytes -= sizeof(**record) + (*record)->size;
		free(*record);
	}
	queue->records.count = kept;
}

/*
 * In each round, perf empties every CPU's ring once. So when a round ends, no record is still to
 * come that is older than the newest record of the previous round.
 */
void task_queue_advance(struct task_queue *queue, bool ends_round, size_t max_bytes,
			task_record_visitor *apply, void *context)
{
	if (!ends_round && queue->bytes <= queue->bytes_after_round + max_bytes / 2)
		return;
	task_queue_flush(queue, queue->previous_newest, apply, context);
	queue->previous_newest = queue->newest;
	queue->bytes_after_round = queue->bytes;
}

void task_queue_deinit(struct task_queue *queue)
{
	array_for_each(record, &queue->records)
		free(*record);
	free(queue->records.items);
}
