#include "daemon/formats/perfetto_packets.h"

#include <zlib.h>

/* trace_packet.proto asks that a compressed packet stay below 512 KB. */
#define FLUSH_SIZE (256 << 10)

static void packet_open(struct perfetto_writer *writer)
{
	writer->packet_start = nested_begin(&writer->out, TRACE_FIELD_PACKET);
	number_put(&writer->out, PACKET_FIELD_SEQUENCE_ID, PERFETTO_SEQUENCE);
}

void packet_begin(struct perfetto_writer *writer, unsigned int field)
{
	packet_open(writer);
	writer->content_start = nested_begin(&writer->out, field);
}

void timed_packet_begin(struct perfetto_writer *writer, uint64_t time, unsigned int field)
{
	packet_open(writer);
	present_number_put(&writer->out, PACKET_FIELD_TIMESTAMP, writer->trace.samples.date + time);
	writer->content_start = nested_begin(&writer->out, field);
}

void packet_end(struct perfetto_writer *writer)
{
	nested_end(&writer->out, writer->content_start);
	nested_end(&writer->out, writer->packet_start);
	if (writer->out.count >= FLUSH_SIZE)
		packets_flush(writer);
}

void packets_flush(struct perfetto_writer *writer)
{
	struct bytes *out = &writer->out;
	uLongf size = compressBound(out->count);
	scoped_free uint8_t *compressed = allocated(malloc(size));

	if (!out->count)
		return;
	/* With this much room, only a lack of memory makes zlib fail. */
	if (compress2(compressed, &size, out->items, out->count, Z_BEST_SPEED) != Z_OK)
		allocated(NULL);
	out->count = 0;

	size_t start = nested_begin(out, TRACE_FIELD_PACKET);

	bytes_put(out, PACKET_FIELD_COMPRESSED_PACKETS, compressed, size);
	nested_end(out, start);
	fwrite(out->items, 1, take_replacing(out->count, 0), writer->file);
}
