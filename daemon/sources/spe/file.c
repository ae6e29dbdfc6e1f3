#include "daemon/sources/spe/file.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/log.h"

#define TRACE_KIND_SPE 4
#define LATEST_TRACE_VERSION 2
#define CHUNK_ALIGNMENT 8

struct stream_break {
	int64_t cpu;
	uint64_t offset;
};

void spe_file_close(struct spe_file *file)
{
	fd_drop(&file->input.fd);
	perf_header_deinit(&file->header);
	array_for_each(stream, &file->streams)
		free(stream->chunks.items);
	free(file->streams.items);
	intern_deinit(&file->stream_keys);
	intern_deinit(&file->breaks);
}

static int format_detect(struct spe_file *file)
{
	/* None of them could start an SPE stream. */
	static const struct {
		const char *magic, *what;
	} refused[] = {
		{ "2ELIFREP", "is big-endian perf.data, which we do not read; use perf for it" },
		{ "PERFFILE",
		  "is perf.data of version 1, which is older than SPE; record it again" },
		{ "ELIFFREP",
		  "is perf.data of version 1, which is older than SPE; record it again" },
		{ "\x1f\x8b\x08", "is compressed with gzip; pipe it in, with `zcat FILE |` and -" },
		{ "\xfd\x37zXZ", "is compressed with xz; pipe it in, with `xzcat FILE |` and -" },
		{ "\x28\xb5\x2f\xfd",
		  "is compressed with zstd; pipe it in, with `zstdcat FILE |` and -" },
		{ "\177ELF", "is a program; give a perf.data file or a raw SPE buffer" },
	};
	char magic[sizeof(PERF_MAGIC)] = "";
	size_t size = spe_input_read(&file->input, 0, magic, strlen(PERF_MAGIC));

	if (!size)
		return spe_file_finish(file)
			       ?: error_set(
					  ENODATA,
					  "%s is empty; give a perf.data file or a raw SPE buffer",
					  file->input.name);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (!strncmp(magic, refused[i].magic, strlen(refused[i].magic)))
			return error_set(ENOTSUP, "%s %s", file->input.name, refused[i].what);
	}
	file->raw = size < 4 || memcmp(magic, PERF_MAGIC, size) != 0;
	return 0;
}

static size_t stream_find(struct spe_file *file, const struct walked_record *record)
{
	struct auxtrace_record trace;

	memcpy(&trace, record->body.data, sizeof(trace));

	int32_t key[] = { MAX(trace.cpu, -1), trace.cpu < 0 ? (int32_t)trace.index : 0,
			  trace.cpu < 0 ? trace.tid : 0 };
	size_t stream = intern_add(&file->stream_keys, key, sizeof(key));

	if (stream == file->streams.count)
		array_append(&file->streams, (struct spe_file_stream){ .cpu = key[0] });
	return stream;
}

static void break_add(struct spe_file *file, struct cursor body)
{
	struct stream_break place = { .cpu = perf_header_trailer(&file->header, &body).cpu };

	place.offset = cursor_uint(&body, 8);
	place.offset += cursor_uint(&body, 8);
	intern_add(&file->breaks, &place, sizeof(place));
}

static int record_note(struct spe_file *file, const struct walked_record *record)
{
	uint32_t type = record->header.type;

	if (type == TOOL_RECORD_COMPRESSED || type == TOOL_RECORD_COMPRESSED_2)
		return error_set(
			ENOTSUP,
			"%s has compressed records, which we do not read; record without -z",
			file->input.name);
	if (type == TOOL_RECORD_AUXTRACE) {
		size_t stream = stream_find(file, record);

		if (stream >= SPE_MAX_STREAMS)
			return error_set(
				E2BIG, "%s has data of more than %d CPUs or threads; record fewer",
				file->input.name, SPE_MAX_STREAMS);
		array_append(&file->streams.items[stream].chunks, record->position);
	}
	if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
		file->first_mapping = file->first_mapping ?: record->position;
	if (loss_record_count(&record->header, record->body, &file->faults))
		break_add(file, record->body);
	perf_header_add(&file->header, record);
	return 0;
}

struct perf_walk spe_file_walk(struct spe_file *file)
{
	return (struct perf_walk){ .input = &file->input,
				   .position = file->header.data_start,
				   .end = file->header.data_end };
}

static int records_scan(struct spe_file *file)
{
	scoped(perf_walk_deinit) struct perf_walk walk = spe_file_walk(file);
	const char *name = file->input.name;
	struct walked_record record;
	int r = 0;

	while (r == 0 && perf_walk_next(&walk, &record))
		r = record_note(file, &record);
	if (walk.corrupt)
		log_warning("%s has a corrupt record at offset 0x%" PRIx64
			    "; reading what comes before it",
			    name, walk.position);
	else if (walk.cut_off || file->header.cut_off)
		log_warning("%s is cut off (truncated); reading what it holds", name);
	else if (file->header.unfinished && walk.position > file->header.data_start)
		log_warning("%s is cut off, as perf did not finish it; reading what it holds",
			    name);
	return r;
}

static int contents_check(const struct spe_file *file)
{
	static const char *const kinds[] = {
		[1] = "Intel PT",     [2] = "Intel BTS",     [3] = "CoreSight ETM",
		[5] = "s390 CPUM-SF", [6] = "HiSilicon PTT", [7] = "Power VPA-DTL"
	};
	static const char cure[] = "record with `perf record -e arm_spe//`";
	const struct perf_header *header = &file->header;
	const char *name = file->input.name;
	uint32_t kind = header->trace_kind;

	if (header->has_trace_info && kind != TRACE_KIND_SPE)
		return error_set(ENODATA, "%s has no SPE data, but %s trace (type %" PRIu32 "); %s",
				 name, (kind < ARRAY_SIZE(kinds) ? kinds[kind] : NULL) ?: "another",
				 kind, cure);
	if (file->streams.count && !header->has_trace_info)
		return error_set(
			ENODATA,
			"%s has trace data, but no AUXTRACE_INFO record to say that it is SPE's; %s",
			name, cure);
	if (!file->streams.count && header->is_directory)
		return error_set(
			ENOTSUP,
			"%s has no SPE data: it is part of a directory, which we do not read; record without --threads",
			name);
	if (!file->streams.count)
		return error_set(ENODATA, "%s has no SPE data; %s", name,
				 header->has_trace_info
					 ? "SPE was on, so record for longer or with fewer filters"
					 : cure);
	if (header->trace_version > LATEST_TRACE_VERSION)
		log_warning("%s has an AUXTRACE_INFO record of version %" PRIu64
			    ", which is newer than we know; reading it as version %d",
			    name, header->trace_version, LATEST_TRACE_VERSION);
	return 0;
}

int spe_file_open(struct spe_file *file, const char *path)
{
	*file = (struct spe_file){ 0 };

	int r = spe_input_open(&file->input, path) ?: format_detect(file);

	if (r < 0)
		return r;
	if (!file->raw)
		return perf_header_read(&file->header, &file->input) ?: records_scan(file) ?: contents_check(file);
	array_append(&file->streams, (struct spe_file_stream){ .cpu = -1 });
	array_append(&file->streams.items[0].chunks, 0);
	return 0;
}

static struct auxtrace_record trace_record_read(struct spe_file *file, uint64_t position)
{
	struct auxtrace_record trace = { 0 };

	spe_input_read(&file->input, position, &trace, sizeof(trace));
	return trace;
}

struct spe_chunk spe_file_chunk(struct spe_file *file, size_t stream, size_t number)
{
	const struct spe_file_stream *chunks = &file->streams.items[stream];

	if (file->raw)
		return (struct spe_chunk){ .size = file->input.size, .tid = -1 };

	struct auxtrace_record trace = trace_record_read(file, chunks->chunks.items[number]);
	uint64_t end = file->header.data_end;
	struct spe_chunk chunk = {
		.position = MIN(chunks->chunks.items[number] + trace.header.size, end),
		.offset = trace.offset,
		.tid = trace.tid,
	};

	chunk.size = MIN(trace.size, end - chunk.position);
	if (number + 1 == chunks->chunks.count)
		return chunk;

	/* Only the next chunk's offset tells how much of this one is padding. */
	struct stream_break next = {
		chunks->cpu, trace_record_read(file, chunks->chunks.items[number + 1]).offset
	};
	uint64_t excess = trace.offset + chunk.size - next.offset;
	uint32_t id;

	/* A writer that keeps no offsets leaves them all 0. */
	chunk.continued = !next.offset;
	if (!chunk.continued && excess < CHUNK_ALIGNMENT && excess <= chunk.size) {
		chunk.continued = !intern_find(&file->breaks, &next, sizeof(next), &id);
		chunk.padding = excess;
		chunk.size -= excess;
	}
	return chunk;
}

bool spe_file_fill(struct spe_file *file, struct spe_chunk *chunk, struct spe_scanner *scanner)
{
	if (!chunk->size)
		return false;

	size_t capacity;
	uint8_t *space = spe_scanner_space(scanner, &capacity);
	size_t size =
		spe_input_read(&file->input, chunk->position, space, MIN(capacity, chunk->size));

	scanner->size += size;
	chunk->position += size;
	chunk->size -= size;
	return size;
}

void spe_file_for_each_chunk(struct spe_file *file,
			     bool (*visit)(void *context, size_t stream, struct spe_chunk chunk),
			     void *context)
{
	scoped(perf_walk_deinit) struct perf_walk walk = spe_file_walk(file);
	scoped_free size_t *visited = new_array(size_t, file->streams.count);
	size_t stream_count = file->streams.count;
	struct walked_record record;

	if (file->raw)
		visit(context, 0, spe_file_chunk(file, 0, 0));
	while (perf_walk_next(&walk, &record)) {
		if (record.header.type != TOOL_RECORD_AUXTRACE)
			continue;

		size_t stream = stream_find(file, &record);

		/* The file may have changed since it was opened. */
		if (stream >= stream_count ||
		    visited[stream] == file->streams.items[stream].chunks.count ||
		    !visit(context, stream, spe_file_chunk(file, stream, visited[stream]++)))
			return;
	}
}

int spe_file_finish(const struct spe_file *file)
{
	spe_faults_print(&file->faults);
	if (file->input.error)
		return error_set(file->input.error, "cannot read %s: %m; copy it again",
				 file->input.name);
	return 0;
}
