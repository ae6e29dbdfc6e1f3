/*
 * Steps through the records in a part of a perf.data file. The layouts are in Linux's
 * tools/lib/perf/include/perf/event.h.
 */
#pragma once

#include <linux/perf_event.h>

#include "daemon/sources/perf_data/inflater.h"
#include "daemon/sources/perf_data/input.h"

/* The records that perf adds to the kernel's. */
enum {
	TOOL_RECORD_ATTRIBUTE = 64,
	TOOL_RECORD_TRACING_DATA = 66,
	TOOL_RECORD_BUILD_ID = 67,
	TOOL_RECORD_FINISHED_ROUND = 68,
	TOOL_RECORD_AUXTRACE_INFO = 70,
	TOOL_RECORD_AUXTRACE = 71,
	TOOL_RECORD_EVENT_UPDATE = 78,
	TOOL_RECORD_TIME_CONVERSION = 79,
	TOOL_RECORD_FEATURE = 80,
	TOOL_RECORD_COMPRESSED = 81,
	TOOL_RECORD_COMPRESSED_2 = 83,
};

/* The trace data follows this record, and is not counted in the size in its header. */
struct auxtrace_record {
	struct perf_event_header header;
	uint64_t size;	 /* with up to seven bytes of padding */
	uint64_t offset; /* in its stream, without padding */
	uint64_t reference;
	uint32_t index;
	int32_t tid, cpu;
	uint32_t reserved;
};

struct perf_record {
	struct perf_event_header header;
	uint64_t position;  /* if it was compressed, that of the record in which it ends */
	struct cursor body; /* valid until the next step */
};

/* Set the first three fields, and leave the others as zeros. */
struct perf_walk {
	struct perf_input *input;
	uint64_t position, end;

	/* Why the walk stopped early, at `position`. */
	bool cut_off, corrupt, inflates_too_far;

	uint8_t *buffer;
	struct span buffered;
	struct inflater inflater;
	uint64_t inflated_position; /* of the last compressed record */
};

void perf_walk_deinit(struct perf_walk *walk);

/*
 * Returns false at the end. The record is whole, but trace data that follows it may be cut off.
 * Compressed records are replaced by those that they hold.
 */
bool perf_walk_next(struct perf_walk *walk, struct perf_record *record);
