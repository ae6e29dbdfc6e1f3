#include "daemon/sources/spe/replay.h"

#include <sys/param.h>

#include "daemon/os/input_file.h"
#include "daemon/process/symfs.h"

/* perf's rounds keep the queue far below this. A file without them is sorted a part at a time. */
#define MAX_QUEUED_BYTES (4 << 20)

struct replayed_stream {
	struct spe_stream stream;
	struct spe_file *file;
	size_t number, next_chunk;
	struct spe_chunk chunk;
};

static bool stream_fill(struct spe_stream *stream)
{
	struct replayed_stream *replayed = (struct replayed_stream *)stream;
	struct spe_chunk *chunk = &replayed->chunk;
	struct spe_file *file = replayed->file;

	while (!spe_file_fill(file, chunk, &stream->decoder.scanner)) {
		bool continued = chunk->continued;

		if (!continued)
			spe_decoder_break(&stream->decoder);
		if (replayed->next_chunk == file->streams.items[replayed->number].chunks.count)
			return false;
		*chunk = spe_file_chunk(file, replayed->number, replayed->next_chunk++);
		if (!continued)
			spe_scanner_restart(&stream->decoder.scanner, chunk->offset);
		stream->default_tid = chunk->tid;
		/* Data that comes before all mappings cannot be meant to be read without them. */
		stream->position =
			chunk->position > file->first_mapping ? chunk->position : UINT64_MAX - 1;
	}
	return true;
}

static void record_apply(void *timeline, const struct task_record *record)
{
	spe_timeline_apply(timeline, record);
}

/*
 * In each round perf empties every CPU's ring once. So when a round ends, nothing is yet to come
 * that is older than the newest record of the round before.
 */
static void task_records_replay(struct spe_file *file, struct spe_timeline *timeline)
{
	scoped(perf_walk_deinit) struct perf_walk walk = spe_file_walk(file);
	scoped(task_queue_deinit) struct task_queue queue = { 0 };
	uint64_t newest = 0, settled = 0;
	size_t round_limit = MAX_QUEUED_BYTES / 2;
	struct walked_record record;

	while (perf_walk_next(&walk, &record)) {
		if (is_task_record(&record.header)) {
			struct record_trailer trailer =
				perf_header_trailer(&file->header, &record.body);

			task_queue_add(&queue, &record.header, record.body, trailer,
				       record.position);
			newest = MAX(newest, trailer.time);
		}
		if (record.header.type == TOOL_RECORD_FINISHED_ROUND || queue.bytes > round_limit) {
			task_queue_flush(&queue, take_replacing(settled, newest), record_apply,
					 timeline);
			round_limit = queue.bytes + MAX_QUEUED_BYTES / 2;
		}
	}
	task_queue_flush(&queue, UINT64_MAX, record_apply, timeline);
}

static bool records_have_times(const struct perf_header *header)
{
	array_for_each(attribute, &header->attributes) {
		if (attribute->trailer_fields & PERF_SAMPLE_TIME)
			return !header->other_clock;
	}
	return false;
}

void spe_replay(struct spe_file *file, struct spe_timeline *timeline)
{
	size_t count = file->streams.count;
	scoped_free struct replayed_stream *streams = new_array(struct replayed_stream, count);
	struct symfs *symfs = timeline->symfs;

	symfs->recorded_on_arm = file->header.names_arm;
	symfs->recorded_by = file_written(file->input.fd);
	array_for_each(id, &file->header.build_ids)
		symfs_expect(symfs, id->path, id->bytes, id->size);
	if (records_have_times(&file->header))
		timeline->clock = file->header.clock;

	for (size_t i = 0; i < count; i++) {
		streams[i] = (struct replayed_stream){
			.stream = { .decoder = { &file->faults, file->streams.items[i].cpu },
				    .fill = stream_fill },
			.file = file,
			.number = i,
		};
		spe_timeline_add_stream(timeline, &streams[i].stream);
	}
	task_records_replay(file, timeline);
	spe_timeline_advance(timeline, UINT64_MAX, UINT64_MAX);
	for (size_t i = 0; i < count; i++)
		spe_scanner_deinit(&streams[i].stream.decoder.scanner);
}
