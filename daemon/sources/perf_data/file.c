#include "daemon/sources/perf_data/file.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"

#define CHUNK_ALIGNMENT 8
/* perf's rounds keep the queue far smaller. */
#define MAX_QUEUED_BYTES (4 << 20)

struct stream_break {
	int64_t cpu;
	uint64_t offset;
};

int perf_file_detect(struct perf_input *input)
{
	static const struct {
		const char *magic, *problem;
	} refused[] = {
		{ "2ELIFREP", "is big-endian perf.data, which we do not read; use perf for it" },
		{ "PERFFILE", "is perf.data of version 1, which is obsolete; record it again" },
		{ "ELIFFREP", "is perf.data of version 1, which is obsolete; record it again" },
		{ "\x1f\x8b\x08", "is compressed with gzip; pipe it in, with `zcat FILE |` and -" },
		{ "\xfd\x37zXZ", "is compressed with xz; pipe it in, with `xzcat FILE |` and -" },
		{ "\x28\xb5\x2f\xfd",
		  "is compressed with zstd; pipe it in, with `zstdcat FILE |` and -" },
	};
	char magic[sizeof(PERF_MAGIC)] = "";
	size_t size = perf_input_read(input, 0, magic, strlen(PERF_MAGIC));

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (text_starts_with(magic, refused[i].magic))
			return error_set(ENOTSUP, "%s %s", input->name, refused[i].problem);
	}
	/* Half of the magic is enough to report the file as one that was cut off. */
	return size >= 4 && !memcmp(magic, PERF_MAGIC, size);
}

void perf_file_close(struct perf_file *file)
{
	fd_drop(&file->input.fd);
	perf_header_deinit(&file->header);
	array_for_each(stream, &file->streams)
		free(stream->chunks.items);
	free(file->streams.items);
	intern_deinit(&file->stream_keys);
	intern_deinit(&file->breaks);
}

struct perf_walk perf_file_walk(struct perf_file *file)
{
	return (struct perf_walk){ .input = &file->input,
				   .position = file->header.data_start,
				   .end = file->header.data_end };
}

/* Returns the number of the stream of an AUXTRACE record. Adds the stream if it is new. */
static size_t stream_get(struct perf_file *file, const struct perf_record *record)
{
	struct auxtrace_record trace;

	memcpy(&trace, record->body.data, sizeof(trace));

	int32_t key[] = { MAX(trace.cpu, -1), trace.cpu < 0 ? (int32_t)trace.index : 0,
			  trace.cpu < 0 ? trace.tid : 0 };
	size_t stream = intern_add(&file->stream_keys, key, sizeof(key));

	if (stream == file->streams.count)
		array_append(&file->streams, (struct trace_stream){ .cpu = key[0] });
	return stream;
}

static int record_index(struct perf_file *file, const struct perf_record *record)
{
	uint32_t type = record->header.type;
	struct stream_break place;

	if (type == TOOL_RECORD_AUXTRACE) {
		size_t stream = stream_get(file, record);

		if (stream >= PERF_MAX_STREAMS)
			return error_set(
				E2BIG, "%s has data of more than %d CPUs or threads; record fewer",
				file->input.name, PERF_MAX_STREAMS);
		array_append(&file->streams.items[stream].chunks, record->position);
	}
	if (!file->first_mapping && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2))
		file->first_mapping = record->position;
	if (perf_losses_add(&file->losses, &record->header, record->body, &place.offset)) {
		struct cursor body = record->body;

		place.cpu = perf_header_trailer(&file->header, &body).cpu;
		intern_add(&file->breaks, &place, sizeof(place));
	}
	perf_header_add(&file->header, record);
	return 0;
}

int perf_file_read(struct perf_file *file)
{
	int r = perf_header_read(&file->header, &file->input);

	if (r < 0)
		return r;

	scoped(perf_walk_deinit) struct perf_walk walk = perf_file_walk(file);
	struct perf_record record;

	while (r == 0 && perf_walk_next(&walk, &record))
		r = record_index(file, &record);
	return r < 0 ? r : perf_file_end_walk(file, &walk);
}

int perf_file_end_walk(const struct perf_file *file, const struct perf_walk *walk)
{
	const char *name = file->input.name;

	if (walk->inflates_too_far)
		return error_set(EFBIG,
				 "%s inflates to more than %d times its size; record without -z",
				 name, INFLATER_MAX_RATIO);
	if (walk->corrupt)
		log_warning("%s has a corrupt record at offset 0x%" PRIx64
			    "; reading what comes before it",
			    name, walk->position);
	else if (walk->cut_off || file->header.cut_off)
		log_warning("%s is cut off (truncated); reading what it holds", name);
	else if (file->header.unfinished && walk->position > file->header.data_start)
		log_warning("%s is cut off, as perf did not finish it; reading what it holds",
			    name);
	return 0;
}

void perf_file_for_each_task_record(struct perf_file *file, task_record_visitor *apply,
				    void *context)
{
	scoped(perf_walk_deinit) struct perf_walk walk = perf_file_walk(file);
	scoped(task_queue_deinit) struct task_queue queue = { 0 };
	struct perf_record record;

	while (perf_walk_next(&walk, &record)) {
		if (is_task_record(&record.header)) {
			struct record_trailer trailer =
				perf_header_trailer(&file->header, &record.body);

			task_queue_add(&queue, &record.header, record.body, trailer,
				       record.position);
		}
		task_queue_advance(&queue, record.header.type == TOOL_RECORD_FINISHED_ROUND,
				   MAX_QUEUED_BYTES, apply, context);
	}
	task_queue_flush(&queue, UINT64_MAX, apply, context);
}

static struct auxtrace_record trace_record_read(struct perf_file *file, uint64_t position)
{
	struct auxtrace_record trace = { 0 };

	perf_input_read(&file->input, position, &trace, sizeof(trace));
	return trace;
}

struct trace_chunk perf_file_chunk(struct perf_file *file, size_t stream_number, size_t number)
{
	const struct trace_stream *stream = &file->streams.items[stream_number];
	struct auxtrace_record trace = trace_record_read(file, stream->chunks.items[number]);
	uint64_t end = file->header.data_end;
	struct trace_chunk chunk = {
		.position = MIN(stream->chunks.items[number] + trace.header.size, end),
		.offset = trace.offset,
		.tid = trace.tid,
	};

	chunk.size = MIN(trace.size, end - chunk.position);
	if (number + 1 == stream->chunks.count)
		return chunk;

	/* Only the next chunk's offset tells how much of this one is padding. */
	struct stream_break next = {
		stream->cpu, trace_record_read(file, stream->chunks.items[number + 1]).offset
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

void perf_file_for_each_chunk(struct perf_file *file, trace_chunk_visitor *visit, void *context)
{
	scoped(perf_walk_deinit) struct perf_walk walk = perf_file_walk(file);
	scoped_free size_t *visited = new_array(size_t, file->streams.count);
	size_t stream_count = file->streams.count;
	struct perf_record record;

	while (perf_walk_next(&walk, &record)) {
		if (record.header.type != TOOL_RECORD_AUXTRACE)
			continue;

		size_t stream = stream_get(file, &record);

		/* The file may have changed since it was indexed. */
		if (stream >= stream_count ||
		    visited[stream] == file->streams.items[stream].chunks.count)
			return;
		if (!visit(context, stream, perf_file_chunk(file, stream, visited[stream]++)))
			return;
	}
}
