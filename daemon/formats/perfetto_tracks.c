/* Writes the tracks beside the samples: processes, threads, waits, and graphs of CPU use. */
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/formats/perfetto_packets.h"
#include "daemon/profile/waits.h"

/* A step of a graph spans enough periods that one sample more or less does not dominate it. */
#define MIN_PERIODS_PER_STEP 10
#define MAX_STEPS 4000

enum track_kind {
	TRACK_WHOLE = 1,
	TRACK_PROCESS,
	TRACK_THREAD,
	TRACK_CPU_USE,
};

/* The CPU time in each step of a graph. Only the steps from `first` up to `end` are not 0. */
struct graph {
	double sums[MAX_STEPS];
	size_t first, end;
};

/* Tracks of different traces stay apart in a merge, because the date is part of each id. */
static uint64_t track_uuid(const struct perfetto_writer *writer, enum track_kind kind, size_t index)
{
	return writer->trace.samples.date + ((uint64_t)kind << 32) + index;
}

static void track_begin(struct perfetto_writer *writer, uint64_t uuid)
{
	packet_begin(writer, PACKET_FIELD_TRACK_DESCRIPTOR);
	number_put(&writer->out, TRACK_FIELD_UUID, uuid);
}

static void event_begin(struct perfetto_writer *writer, uint64_t track, uint64_t time,
			unsigned int type)
{
	timed_packet_begin(writer, time, PACKET_FIELD_TRACK_EVENT);
	number_put(&writer->out, EVENT_FIELD_TYPE, type);
	number_put(&writer->out, EVENT_FIELD_TRACK, track);
}

static void slice_end_write(struct perfetto_writer *writer, uint64_t track, uint64_t time)
{
	event_begin(writer, track, time, EVENT_SLICE_END);
	packet_end(writer);
}

/* This slice gives the trace the profile's length, and holds its notes as arguments. */
static void whole_write(struct perfetto_writer *writer, const char *title)
{
	const struct trace_samples *samples = &writer->trace.samples;
	uint64_t track = track_uuid(writer, TRACK_WHOLE, 0);
	scoped_free char *notes = trace_notes(&writer->trace);
	scoped_free char *name = text_valid_utf8(title);
	struct bytes *out = &writer->out;
	size_t count = 0;

	track_begin(writer, track);
	text_put(out, TRACK_FIELD_NAME, "unspool");
	packet_end(writer);
	event_begin(writer, track, 0, EVENT_SLICE_BEGIN);
	text_put(out, EVENT_FIELD_NAME,
		 samples->has_times || !samples->count ? name : TRACE_NO_TIMES);
	for (char *rest = notes, *line; (line = strtok_r(rest, "\n", &rest));) {
		scoped_free char *key = string_format("note_%zu", ++count);
		size_t start = nested_begin(out, EVENT_FIELD_ANNOTATION);

		text_put(out, ANNOTATION_FIELD_NAME, key);
		text_put(out, ANNOTATION_FIELD_TEXT, line);
		nested_end(out, start);
	}
	packet_end(writer);
	slice_end_write(writer, track, samples->duration);
}

static void process_write(struct perfetto_writer *writer, size_t index)
{
	const struct trace_task *process = &writer->trace.tasks.processes.items[index];

	track_begin(writer, track_uuid(writer, TRACK_PROCESS, index));

	size_t start = nested_begin(&writer->out, TRACK_FIELD_PROCESS);

	present_number_put(&writer->out, PROCESS_FIELD_PID, process->id);
	text_put(&writer->out, PROCESS_FIELD_NAME, process->name);
	nested_end(&writer->out, start);
	packet_end(writer);
}

static void thread_write(struct perfetto_writer *writer, size_t index)
{
	const struct trace *trace = &writer->trace;
	const struct trace_samples *samples = &trace->samples;
	const struct trace_task *thread = &trace->tasks.threads.items[index];
	uint64_t track = track_uuid(writer, TRACK_THREAD, index);
	struct bytes *out = &writer->out;

	track_begin(writer, track);

	size_t start = nested_begin(out, TRACK_FIELD_THREAD);

	present_number_put(out, THREAD_FIELD_PID, trace->tasks.processes.items[thread->process].id);
	present_number_put(out, THREAD_FIELD_TID, thread->id);
	text_put(out, THREAD_FIELD_NAME, thread->name);
	nested_end(out, start);
	packet_end(writer);

	for (size_t i = samples->firsts[index];
	     samples->has_times && i < samples->firsts[index + 1]; i++) {
		const struct trace_sample *sample = &samples->items[i];
		size_t state = trace_state(samples, sample->record);

		if (state == RUNNING_INDEX)
			continue;
		event_begin(writer, track, sample->start, EVENT_SLICE_BEGIN);
		text_put(out, EVENT_FIELD_NAME, state_names[state]);
		number_put(out, EVENT_FIELD_CALLSTACK_IID,
			   trace->stacks.node_of_record[sample->record] + 1);
		packet_end(writer);
		slice_end_write(writer, track, sample->start + sample->length);
	}
}

static uint64_t step_length(const struct trace_samples *samples)
{
	return MAX(MAX(MIN_PERIODS_PER_STEP * samples->period, MIN_PERIODS_PER_STEP * MILLISECOND),
		   samples->duration / MAX_STEPS + 1);
}

/* A sample that crosses into the next step is divided, so that a steady load gives a flat graph. */
static void graph_add(struct graph *graph, const struct trace_sample *sample, int64_t cpu,
		      uint64_t step)
{
	size_t at = sample->start / step;
	uint64_t room = (at + 1) * step - sample->start;
	double later = sample->length > room ? 1 - (double)room / (double)sample->length : 0;

	graph->first = graph->end ? MIN(graph->first, at) : at;
	graph->end = MAX(graph->end, at + 1 + (later > 0));
	graph->sums[at] += (double)cpu * (1 - later);
	if (later > 0)
		graph->sums[at + 1] += (double)cpu * later;
}

/* Writes the graph in percent of one CPU, and empties it. */
static void graph_write(struct perfetto_writer *writer, struct graph *graph, uint64_t track,
			uint64_t parent)
{
	uint64_t duration = writer->trace.samples.duration;
	uint64_t step = step_length(&writer->trace.samples), shown = UINT64_MAX;
	struct bytes *out = &writer->out;

	if (!graph->end)
		return;
	track_begin(writer, track);
	number_put(out, TRACK_FIELD_PARENT, parent);
	text_put(out, TRACK_FIELD_NAME, parent ? "CPU use" : "CPU use of all processes");

	size_t start = nested_begin(out, TRACK_FIELD_COUNTER);

	text_put(out, COUNTER_FIELD_UNIT_NAME, "%");
	nested_end(out, start);
	packet_end(writer);
	for (size_t at = graph->first; at <= graph->end && at * step < duration; at++) {
		double sum = at < graph->end ? take_replacing(graph->sums[at], 0) : 0;
		/* The last step may be short, but a sample in it still stands for a whole period.
		 */
		uint64_t length =
			MAX(MIN(step, duration - at * step), writer->trace.samples.period);
		uint64_t percent = (uint64_t)MIN(100 * sum / (double)length + 0.5, 0x1p62);

		if (take_replacing(shown, percent) == percent)
			continue;
		event_begin(writer, track, at * step, EVENT_COUNTER);
		present_number_put(out, EVENT_FIELD_COUNTER_VALUE, percent);
		packet_end(writer);
	}
	graph->end = 0;
}

static void cpu_use_write(struct perfetto_writer *writer)
{
	const struct trace_tasks *tasks = &writer->trace.tasks;
	const struct trace_samples *samples = &writer->trace.samples;
	scoped_free int64_t *cpu_times = trace_cpu_times(samples);
	scoped_free struct graph *own = new_object(struct graph);
	scoped_free struct graph *all = new_object(struct graph);
	uint64_t step = step_length(samples);

	for (size_t thread = 0; cpu_times && thread < tasks->threads.count; thread++) {
		uint32_t process = tasks->threads.items[thread].process;

		for (size_t i = samples->firsts[thread]; i < samples->firsts[thread + 1]; i++) {
			const struct trace_sample *sample = &samples->items[i];

			if (!cpu_times[sample->index])
				continue;
			graph_add(own, sample, cpu_times[sample->index], step);
			graph_add(all, sample, cpu_times[sample->index], step);
		}
		if (thread + 1 == tasks->threads.count ||
		    tasks->threads.items[thread + 1].process != process)
			graph_write(writer, own, track_uuid(writer, TRACK_CPU_USE, process),
				    track_uuid(writer, TRACK_PROCESS, process));
	}
	if (tasks->processes.count > 1)
		graph_write(writer, all, track_uuid(writer, TRACK_WHOLE, 1), 0);
}

void perfetto_tracks_write(struct perfetto_writer *writer, const char *title)
{
	whole_write(writer, title);
	for (size_t i = 0; i < writer->trace.tasks.processes.count; i++)
		process_write(writer, i);
	for (size_t i = 0; i < writer->trace.tasks.threads.count; i++)
		thread_write(writer, i);
	cpu_use_write(writer);
}
