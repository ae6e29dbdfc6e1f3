#include "daemon/sources/spe/replay.h"

#include "daemon/base/log.h"

struct replayed_stream {
	struct spe_stream stream;
	struct spe_file *file;
	size_t number, next_chunk;
	struct trace_chunk chunk;
};

static bool stream_fill(struct spe_stream *stream)
{
	struct replayed_stream *replayed = (struct replayed_stream *)stream;
	struct trace_chunk *chunk = &replayed->chunk;
	struct spe_file *file = replayed->file;
	size_t chunk_count = file->perf.streams.items[replayed->number].chunks.count;

	while (!spe_file_fill(file, chunk, &stream->decoder.scanner)) {
		bool continued = chunk->continued;

		if (!continued)
			spe_decoder_break(&stream->decoder);
		if (replayed->next_chunk == chunk_count)
			return false;
		*chunk = spe_file_chunk(file, replayed->number, replayed->next_chunk++);
		if (!continued)
			spe_scanner_restart(&stream->decoder.scanner, chunk->offset);
		stream->default_tid = chunk->tid;
		/* A chunk that precedes all mappings in the file is read after all of them. */
		stream->position = chunk->position > file->perf.first_mapping ? chunk->position
									      : UINT64_MAX - 1;
	}
	return true;
}

static void record_apply(void *context, const struct task_record *record)
{
	struct spe_replay *replay = context;

	spe_timeline_apply(&replay->timeline, record);
	perf_mappings_apply(&replay->mappings, record);
	replay->timeline.default_tid = replay->mappings.sole_pid;
}

static int replay_drain(struct source *source, struct sample_consumer *consumer)
{
	struct spe_replay *replay = (struct spe_replay *)source;

	replay->spe.consumer = consumer;
	perf_file_for_each_task_record(&replay->file->perf, record_apply, replay);
	spe_timeline_advance(&replay->timeline, UINT64_MAX, UINT64_MAX);
	if (replay->mappings.processes.table.forgotten)
		log_warning(
			"mappings took more than %d MiB, so some processes lack theirs; record fewer processes, or for less time",
			MAX_MAPPINGS_BYTES >> 20);
	return spe_file_finish(replay->file);
}

static bool replay_revise_label(const struct source *source, const struct sample_task *task,
				struct sample_label *label)
{
	const struct intern *changed = &((const struct spe_replay *)source)->mappings.changed_pids;
	uint32_t id;

	return spe_label_revise(label, intern_find(changed, &task->pid, sizeof(task->pid), &id));
}

static void replay_close(struct source *source)
{
	struct spe_replay *replay = (struct spe_replay *)source;

	array_for_each(stream, &replay->timeline.streams)
		spe_scanner_deinit(&(*stream)->decoder.scanner);
	free(replay->streams);
	spe_timeline_deinit(&replay->timeline);
	perf_mappings_deinit(&replay->mappings);
	spe_source_deinit(&replay->spe);
	free(replay);
}

static const struct source_ops replay_ops = {
	.drain = replay_drain,
	.close = replay_close,
	.revise_label = replay_revise_label,
};

/* Whether the records of tasks have times that SPE's timestamps can be converted to. */
static bool has_common_clock(const struct perf_header *header)
{
	array_for_each(attribute, &header->attributes) {
		if (attribute->trailer_fields & PERF_SAMPLE_TIME)
			return !header->other_clock;
	}
	return false;
}

struct spe_replay *spe_replay_new(struct spe_file *file, struct symfs *symfs)
{
	struct spe_replay *replay = new_object(struct spe_replay);
	const struct perf_file *perf = &file->perf;

	replay->file = file;
	perf_mappings_init(&replay->mappings, perf, symfs);
	spe_source_init(&replay->spe, &replay_ops);
	replay->spe.source.period = file->period;
	replay->spe.processes = &replay->mappings.processes.table;
	replay->spe.needs_build_ids = true;
	spe_timeline_init(&replay->timeline, &replay->spe);
	if (has_common_clock(&perf->header))
		replay->timeline.clock = perf->header.clock;

	replay->streams = new_array(struct replayed_stream, perf->streams.count);
	for (size_t i = 0; i < perf->streams.count; i++) {
		replay->streams[i] = (struct replayed_stream){
			.stream = { .decoder = { &file->faults, perf->streams.items[i].cpu },
				    .fill = stream_fill },
			.file = file,
			.number = i,
		};
		spe_timeline_add_stream(&replay->timeline, &replay->streams[i].stream);
	}
	return replay;
}
