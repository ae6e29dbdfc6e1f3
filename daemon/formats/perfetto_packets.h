/*
 * What the parts of the writer for Perfetto share. A trace is a list of packets, here all of one
 * sequence. An interned id in the file is the trace's id plus one.
 */
#pragma once

#include "daemon/formats/perfetto_fields.h"
#include "daemon/formats/protobuf_write.h"
#include "daemon/formats/trace/trace.h"

struct perfetto_writer {
	FILE *file;
	struct trace trace;
	struct bytes out; /* the packets that have not been compressed yet */
	size_t packet_start, content_start;
};

/* Begins a packet, and in it the message @field, whose content then goes to `writer->out`. */
void packet_begin(struct perfetto_writer *writer, unsigned int field);
/* Like packet_begin(), for a packet at @time from the start of the trace. */
void timed_packet_begin(struct perfetto_writer *writer, uint64_t time, unsigned int field);
void packet_end(struct perfetto_writer *writer);
/* Compresses and writes the packets so far. */
void packets_flush(struct perfetto_writer *writer);

/* Writes the interned stacks. A stack has the id of its innermost node. */
void perfetto_stacks_write(struct perfetto_writer *writer);
/* Writes the processes and threads with their waits and CPU use, and a slice for the whole trace.
 */
void perfetto_tracks_write(struct perfetto_writer *writer, const char *title);

#define PERFETTO_SEQUENCE 1
