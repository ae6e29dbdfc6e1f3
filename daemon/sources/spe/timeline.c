#include "daemon/sources/spe/timeline.h"

#include <sys/param.h>

#define MAX_CPUS (1 << 16)

void spe_timeline_init(struct spe_timeline *timeline, struct spe_source *spe)
{
	*timeline = (struct spe_timeline){
		.time_limit = UINT64_MAX - 1,
		.use_context = true,
		.spe = spe,
		.first_time = UINT64_MAX,
	};
}

void spe_timeline_deinit(struct spe_timeline *timeline)
{
	free(timeline->streams.items);
	free(timeline->by_cpu.items);
}

void spe_timeline_add_stream(struct spe_timeline *timeline, struct spe_stream *stream)
{
	int cpu = stream->decoder.cpu;

	stream->running = -1;
	array_append(&timeline->streams, stream);
	if (cpu < 0 || cpu >= MAX_CPUS)
		return;
	while (timeline->by_cpu.count <= (size_t)cpu)
		array_append(&timeline->by_cpu, NULL);
	timeline->by_cpu.items[cpu] = stream;
}

/* The thread of the stream's present record, or -1 if nothing shows it. */
static pid_t record_tid(const struct spe_timeline *timeline, struct spe_stream *stream)
{
	const struct spe_record *record = &stream->decoder.record;
	bool in_kernel = spe_is_kernel_address(spe_code_address(record->addresses[SPE_PC]));

	/*
	 * A kernel without CONFIG_PID_IN_CONTEXTIDR leaves the context at 0. That is also the tid
	 * of the idle task, which runs only in the kernel.
	 */
	if (timeline->use_context && spe_record_has(record, SPE_CONTEXT) &&
	    (record->context || (in_kernel && !stream->has_switched))) {
		stream->running = (pid_t)record->context;
		stream->has_switched = false;
	}
	if (stream->running > 0 || (!stream->running && in_kernel))
		return stream->running;
	if (stream->default_tid > 0)
		return stream->default_tid;
	return timeline->default_tid > 0 ? timeline->default_tid : -1;
}

/*
 * The time of the stream's present record, or 0 if it is not known. A wild timestamp would hold
 * back the rest of the stream until the mappings that it needs were gone. So a record whose
 * timestamp is missing or suspect takes the time of the record before it.
 */
static uint64_t record_time(const struct spe_timeline *timeline, const struct spe_stream *stream)
{
	const struct spe_record *record = &stream->decoder.record;

	if (!timeline->clock.multiplier)
		return 0;
	if (!spe_record_has(record, SPE_TIMESTAMP) || record->damaged)
		return stream->time;

	uint64_t time = perf_clock_time(&timeline->clock, record->timestamp);

	return time <= timeline->time_limit ? time : stream->time;
}

static void stream_decode(struct spe_timeline *timeline, struct spe_stream *stream, uint64_t until,
			  uint64_t position)
{
	const struct spe_record *record = &stream->decoder.record;

	for (;; stream->record_waits = false) {
		while (!stream->record_waits && !spe_decoder_next(&stream->decoder)) {
			if (!stream->fill(stream))
				return;
		}
		if (!spe_record_has_address(record, SPE_PC)) {
			stream->decoder.faults->records_without_pc++;
			continue;
		}

		uint64_t time = record_time(timeline, stream);
		enum spe_uncertainty uncertainty = 0;

		stream->record_waits = true;
		if (time) {
			if (time >= until)
				return;
			if (!stream->time)
				timeline->first_time = MIN(timeline->first_time, time);
			stream->time = time;
		} else {
			if (stream->position >= position)
				return;
			time = until;
			uncertainty = SPE_UNTIMED;
			if (stream->has_switched && !spe_record_has(record, SPE_CONTEXT))
				uncertainty |= SPE_TASK_GUESSED;
		}
		spe_source_add(timeline->spe, record, record_tid(timeline, stream), time,
			       uncertainty);
	}
}

static void stream_advance(struct spe_timeline *timeline, struct spe_stream *stream, uint64_t until,
			   uint64_t position)
{
	stream_decode(timeline, stream, until, position);
	timeline->last_time = MAX(timeline->last_time, stream->time);
}

void spe_timeline_advance(struct spe_timeline *timeline, uint64_t time, uint64_t position)
{
	array_for_each(stream, &timeline->streams)
		stream_advance(timeline, *stream, time, position);
	spe_source_flush(timeline->spe);
}

/* A switch affects only its own CPU's stream. Switches are frequent, so the cache outlives them. */
static void switch_apply(struct spe_timeline *timeline, const struct task_record *record)
{
	struct thread_table *threads = &timeline->spe->threads;
	size_t cpu = (size_t)record->trailer.cpu;
	pid_t pid, tid;

	if (!task_record_next_task(record, &pid, &tid))
		return;

	struct spe_stream *stream =
		cpu < timeline->by_cpu.count ? timeline->by_cpu.items[cpu] : NULL;

	if (stream) {
		stream_advance(timeline, stream, record->trailer.time, record->position);
		stream->running = tid;
		stream->has_switched = true;
	}
	if (pid >= 0 && thread_table_get(threads, tid)->pid != pid) {
		spe_source_flush(timeline->spe);
		thread_table_get(threads, tid)->pid = pid;
	}
}

void spe_timeline_apply(struct spe_timeline *timeline, const struct task_record *record)
{
	if (is_switch(record)) {
		switch_apply(timeline, record);
		return;
	}
	spe_timeline_advance(timeline, record->trailer.time, record->position);
	thread_table_apply(&timeline->spe->threads, record);
}
