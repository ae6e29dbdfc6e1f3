#include "daemon/sources/perf_data/walk.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/base/memory.h"

/* The buffer is larger than any record. */
#define BUFFER_SIZE (64 << 10)
/* After a jump over trace data, more of it is likely to follow, so only this much is read. */
#define PROBE_SIZE 512

void perf_walk_deinit(struct perf_walk *walk)
{
	free(take(walk->buffer));
}

/* Returns the next @size bytes, or NULL if the input ends before them. */
static const uint8_t *peek(struct perf_walk *walk, size_t size)
{
	struct span *buffered = &walk->buffered;

	if (!span_contains(buffered, walk->position, size)) {
		size_t wanted =
			span_contains(buffered, walk->position, 0) ? BUFFER_SIZE : PROBE_SIZE;

		if (!walk->buffer)
			walk->buffer = new_array(uint8_t, BUFFER_SIZE);
		wanted = MIN(MAX(wanted, size), walk->end - walk->position);
		*buffered = (struct span){
			walk->buffer,
			perf_input_read(walk->input, walk->position, walk->buffer, wanted),
			walk->position,
		};
	}
	if (span_contains(buffered, walk->position, size))
		return buffered->data + (walk->position - buffered->address);
	walk->cut_off = true;
	return NULL;
}

/* The size of the data that follows a record without being counted in its header. */
static uint64_t trailing_size(const struct perf_record *record)
{
	struct cursor body = record->body;

	if (record->header.type == TOOL_RECORD_AUXTRACE)
		return cursor_uint(&body, 8);
	return record->header.type == TOOL_RECORD_TRACING_DATA ? cursor_uint(&body, 4) : 0;
}

bool perf_walk_next(struct perf_walk *walk, struct perf_record *record)
{
	struct perf_event_header *header = &record->header;
	const uint8_t *bytes = walk->position < walk->end ? peek(walk, sizeof(*header)) : NULL;

	if (!bytes)
		return false;
	memcpy(header, bytes, sizeof(*header));
	walk->corrupt = header->size < (header->type == TOOL_RECORD_AUXTRACE
						? sizeof(struct auxtrace_record)
						: sizeof(*header));
	if (walk->corrupt || !(bytes = peek(walk, header->size)))
		return false;
	record->position = walk->position;
	record->body = (struct cursor){ bytes, header->size, sizeof(*header), false };
	walk->position += header->size;

	uint64_t trailing = trailing_size(record);

	walk->cut_off = trailing > walk->end - walk->position;
	walk->position = walk->cut_off ? walk->end : walk->position + trailing;
	return true;
}
