#include "daemon/sources/spe/dump.h"

#include <inttypes.h>

#include "daemon/sources/spe/listing.h"
#include "daemon/sources/spe/rows.h"

struct dumped_stream {
	struct spe_decoder decoder;
	bool continued;
	/*
	 * The offsets in perf's listing count from the start of a chunk. `base` is where the
	 * present chunk starts in the stream. `waiting_base` is the same for an earlier chunk, if
	 * the scanner still holds the first part of a packet from it.
	 */
	uint64_t base, waiting_base;
	bool in_record;
};

struct dump {
	struct spe_file *file;
	struct dumped_stream *streams;
	enum spe_row_format row_format;
	bool headings;
	FILE *out;
};

static struct dumped_stream *chunk_begin(struct dump *dump, size_t number,
					 const struct trace_chunk *chunk)
{
	struct dumped_stream *stream = &dump->streams[number];

	if (!take_replacing(stream->continued, chunk->continued))
		spe_scanner_restart(&stream->decoder.scanner, chunk->offset);
	return stream;
}

static bool rows_print(void *context, size_t number, struct trace_chunk chunk)
{
	struct dump *dump = context;
	struct spe_decoder *decoder = &chunk_begin(dump, number, &chunk)->decoder;

	while (!ferror(dump->out) && spe_file_fill(dump->file, &chunk, &decoder->scanner)) {
		while (spe_decoder_next(decoder))
			spe_row_print(dump->out, dump->row_format, &decoder->record, decoder->cpu);
	}
	if (!chunk.continued)
		spe_decoder_break(decoder);
	return !ferror(dump->out);
}

static void waiting_packets_print(const struct dump *dump, struct dumped_stream *stream)
{
	struct spe_packet packet;

	while (spe_scanner_next(&stream->decoder.scanner, &packet)) {
		uint64_t base = packet.offset < stream->base ? stream->waiting_base : stream->base;

		spe_listing_print(dump->out, &packet, packet.offset - base);
		if (packet.type == SPE_BAD)
			spe_decoder_report(&stream->decoder, &packet);
		else if (packet.type != SPE_PAD)
			stream->in_record = packet.type > SPE_TIMESTAMP;
	}
}

static void heading_print(const struct dump *dump, const struct trace_chunk *chunk, int cpu)
{
	uint64_t size = chunk->size + chunk->padding;

	fprintf(dump->out,
		"PERF_RECORD_AUXTRACE size: %#" PRIx64 "  offset: %#" PRIx64 "  tid: %d  cpu: %d\n"
		". ... ARM SPE data: size %#" PRIx64 " bytes\n",
		size, chunk->offset, chunk->tid, cpu, size);
}

static bool packets_print(void *context, size_t number, struct trace_chunk chunk)
{
	struct dump *dump = context;
	struct dumped_stream *stream = chunk_begin(dump, number, &chunk);
	struct spe_scanner *scanner = &stream->decoder.scanner;

	if (dump->headings)
		heading_print(dump, &chunk, stream->decoder.cpu);
	stream->base = scanner->offset + scanner->size;
	while (!ferror(dump->out) && spe_file_fill(dump->file, &chunk, scanner))
		waiting_packets_print(dump, stream);

	/*
	 * Unlike in perf, a packet that is split waits for the next chunk. A run of padding does
	 * not wait, but ends with its chunk.
	 */
	if (chunk.continued && scanner->pos < scanner->size && scanner->buffer[scanner->pos]) {
		if (scanner->offset + scanner->pos >= stream->base)
			stream->waiting_base = stream->base;
		return !ferror(dump->out);
	}

	uint64_t end = scanner->offset + scanner->size;

	chunk.size = chunk.padding;
	spe_file_fill(dump->file, &chunk, scanner);
	scanner->at_end = true;
	waiting_packets_print(dump, stream);
	spe_scanner_restart(scanner, end);
	if (!chunk.continued)
		dump->file->faults.cut_records += take_replacing(stream->in_record, false);
	return !ferror(dump->out);
}

void spe_dump(struct spe_file *file, enum spe_dump_format format, bool headings, FILE *out)
{
	size_t count = file->perf.streams.count;
	scoped_free struct dumped_stream *streams = new_array(struct dumped_stream, count);
	struct dump dump = { file, streams, format == SPE_DUMP_CSV ? SPE_ROW_CSV : SPE_ROW_JSON,
			     headings, out };

	for (size_t i = 0; i < count; i++)
		streams[i].decoder = (struct spe_decoder){
			.faults = &file->faults,
			.cpu = file->perf.streams.items[i].cpu,
			.scanner.like_perf = format == SPE_DUMP_TEXT,
		};
	if (format == SPE_DUMP_CSV)
		spe_row_print(out, SPE_ROW_CSV_HEADER, &(struct spe_record){ 0 }, 0);
	spe_file_for_each_chunk(file, format == SPE_DUMP_TEXT ? packets_print : rows_print, &dump);
	for (size_t i = 0; i < count; i++)
		spe_scanner_deinit(&streams[i].decoder.scanner);
}
