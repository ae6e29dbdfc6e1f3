#include "daemon/sources/perf_data/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/memory.h"

/* The buffer is larger than any record. */
#define BUFFER_SIZE (128 << 10)
/* After a jump over trace data, more of it is likely to follow, so only this much is read. */
#define PROBE_SIZE 512

void perf_walk_deinit(struct perf_walk *walk)
{
	free(take(walk->buffer));
	inflater_deinit(&walk->inflater);
}

/* Returns the next @size bytes, or NULL if the input ends before them. */
static const uint8_t *peek(struct perf_walk *walk, size_t size)
{
	struct span *buffered = &walk->buffered;

	if (!span_contains(buffered, walk->position, size)) {
		bool adjoins = span_contains(buffered, walk->position, 0);
		size_t kept = adjoins ? buffered->address + buffered->size - walk->position : 0;
		size_t wanted = adjoins ? BUFFER_SIZE : PROBE_SIZE;

		if (!walk->buffer)
			walk->buffer = new_array(uint8_t, BUFFER_SIZE);
		wanted = MIN(MAX(wanted, size), walk->end - walk->position);
		memmove(walk->buffer, walk->buffer + buffered->size - kept, kept);
		kept += perf_input_read(walk->input, walk->position + kept, walk->buffer + kept,
					wanted - kept);
		*buffered = (struct span){ walk->buffer, kept, walk->position };
	}
	if (span_contains(buffered, walk->position, size))
		return buffered->data + (walk->position - buffered->address);
	walk->cut_off = !walk->input->is_stream || walk->position != walk->input->size;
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

static bool stored_record_next(struct perf_walk *walk, struct perf_record *record)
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

/* The later form starts with the size of its data, because it is padded. */
static void compressed_record_take(struct perf_walk *walk, const struct perf_record *record)
{
	struct cursor body = record->body;

	if (record->header.type == TOOL_RECORD_COMPRESSED_2)
		cursor_limit(&body, cursor_uint(&body, 8));

	size_t size = cursor_left(&body);

	walk->inflated_position = record->position;
	inflater_feed(&walk->inflater, cursor_take(&body, size), size);
}

bool perf_walk_next(struct perf_walk *walk, struct perf_record *record)
{
	for (;;) {
		int r = inflater_next(&walk->inflater, &record->header, &record->body);

		record->position = walk->inflated_position;
		/* perf compresses only what it reads from the kernel's rings. */
		if (r > 0 && record->header.type < TOOL_RECORD_ATTRIBUTE)
			return true;
		if (r) {
			walk->position = walk->inflated_position;
			walk->inflates_too_far = r == -EFBIG;
			walk->corrupt = true;
			return false;
		}
		if (!stored_record_next(walk, record)) {
			walk->cut_off |= inflater_has_part(&walk->inflater);
			return false;
		}
		if (record->header.type != TOOL_RECORD_COMPRESSED &&
		    record->header.type != TOOL_RECORD_COMPRESSED_2)
			return true;
		compressed_record_take(walk, record);
	}
}
