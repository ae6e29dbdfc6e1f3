/*
 * Writes each thread's samples, and a marker for each of its waits.
 *
 * The viewer takes a thread to stay in one sample's stack until the next sample. So wherever a
 * thread has none for a while, rows without weight end its stack and make it idle.
 */
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/formats/firefox_parts.h"
#include "daemon/profile/millionths.h"

#define MARKER_PHASE_INTERVAL 1
#define MAX_CARRIED_PERIODS 4

struct row {
	uint64_t time;
	int64_t weight;
	uint64_t cpu; /* the CPU time since the row before */
	uint32_t node;
};

struct weight_unit {
	const char *name;
	const char *weight_type;
	const char *exponent; /* scales a value exactly, as the end of a JSON number */
};

struct thread_writer {
	struct firefox_writer *writer;
	const struct trace_samples *samples;
	struct weight_unit unit;
	const int64_t *weights, *cpu_times;
	ARRAY(struct row) rows;
	ARRAY(struct trace_sample) waits;
	uint64_t pending_cpu;  /* what the rows so far have had no room for */
	uint32_t running_node; /* the stack of the latest sample that was no wait */
};

static struct weight_unit weight_unit_find(const struct profile *profile, size_t type)
{
	static const struct weight_unit units[] = {
		{ "nanoseconds", "tracing-ms", "e-6" },
		{ "microseconds", "tracing-ms", "e-3" },
		{ "milliseconds", "tracing-ms", "" },
		{ "seconds", "tracing-ms", "e3" },
		{ "bytes", "bytes", "" },
		{ MILLIONTHS_UNIT, "samples", "e-6" },
	};

	for (size_t i = 0; type < profile->sample_types.count && i < ARRAY_SIZE(units); i++) {
		if (!strcmp(profile_string(profile, profile->sample_types.items[type].unit),
			    units[i].name))
			return units[i];
	}
	return (struct weight_unit){ "count", "samples", "" };
}

/*
 * The viewer shows no more CPU time than has passed between two rows. A sample stands for a whole
 * period, but a wait or the next sample may follow sooner. The excess is carried, within a limit,
 * to the next stretches in which the thread runs.
 */
static void row_add(struct thread_writer *thread, uint64_t time, uint32_t node, int64_t weight)
{
	const struct row *last =
		thread->rows.count ? &thread->rows.items[thread->rows.count - 1] : NULL;
	uint64_t room = last && last->node == thread->running_node ? time - last->time : 0;
	uint64_t excess = thread->pending_cpu - MIN(thread->pending_cpu, room);
	uint64_t carried = MIN(excess, MAX_CARRIED_PERIODS * thread->samples->period + MILLISECOND);

	array_append(&thread->rows,
		     (struct row){ time, weight, thread->pending_cpu - carried, node });
	thread->pending_cpu = carried;
}

/* Fills the time from @start, when a sample ends, to the thread's @next sample, if there is one. */
static void gap_add(struct thread_writer *thread, uint64_t start, const struct trace_sample *next)
{
	const struct trace_samples *samples = thread->samples;
	struct row last = thread->rows.items[thread->rows.count - 1];
	uint64_t limit = next ? next->start : samples->duration;

	if (last.node != thread->running_node && thread->pending_cpu && start < limit) {
		last = (struct row){ .time = start, .node = thread->running_node };
		row_add(thread, last.time, last.node, 0);
	}

	bool is_running = last.node == thread->running_node;

	if (is_running)
		start = MAX(start, MIN(last.time + thread->pending_cpu, limit));
	/*
	 * A short gap comes from the jitter of the timer, or from rounding. The viewer colours each
	 * half of a stretch by the nearer row, so a stack is repeated where its CPU time ends.
	 */
	if (next && limit - start < MAX(samples->period / 2, MILLISECOND)) {
		if (is_running && trace_state(samples, next->record) != RUNNING_INDEX)
			row_add(thread, limit, last.node, 0);
		return;
	}
	row_add(thread, start, last.node, 0);
	if (!next)
		thread->rows.items[thread->rows.count - 1].cpu +=
			take_replacing(thread->pending_cpu, 0);
	row_add(thread, start, thread->writer->idle_node, 0);
	/* Without CPU times, the viewer would draw the next stack from the middle of the gap. */
	if (next && !thread->cpu_times)
		row_add(thread, limit, thread->writer->idle_node, 0);
}

static void sample_add(struct thread_writer *thread, const struct trace_sample *sample,
		       const struct trace_sample *next)
{
	const struct trace_samples *samples = thread->samples;
	uint32_t node = thread->writer->trace.stacks.node_of_record[sample->record];
	uint64_t count = trace_piece_count(samples, sample);

	for (uint64_t piece = 0; piece < count; piece++)
		row_add(thread, trace_piece_start(sample, piece, count), node,
			trace_piece_value(thread->weights[sample->index], piece, count));
	if (!samples->has_times)
		return;
	if (trace_state(samples, sample->record) == RUNNING_INDEX)
		thread->running_node = node;
	else
		array_append(&thread->waits, *sample);
	if (thread->cpu_times)
		thread->pending_cpu += thread->cpu_times[sample->index];
	gap_add(thread, sample->start + sample->length, next);
}

static void milliseconds_write(FILE *file, uint64_t time)
{
	char text[MILLIONTHS_TEXT_SIZE];

	fputs_unlocked(millionths_format((int64_t)time, text), file);
}

static void samples_write(const struct thread_writer *thread)
{
	const struct row *rows = thread->rows.items;
	size_t count = thread->rows.count;
	FILE *file = thread->writer->file;

	fprintf(file, "\"samples\":{\"weightType\":\"%s\",", thread->unit.weight_type);
	COLUMN_WRITE(file, "stack", i, count, index_write(file, rows[i].node, "null"));
	COLUMN_WRITE(file, "timeDeltas", i, count,
		     milliseconds_write(file, rows[i].time - (i ? rows[i - 1].time : 0)));
	COLUMN_WRITE(file, "weight", i, count,
		     fprintf(file, "%" PRId64 "%s", rows[i].weight,
			     rows[i].weight ? thread->unit.exponent : ""));
	if (thread->cpu_times)
		COLUMN_WRITE(file, "threadCPUDelta", i, count,
			     fprintf(file, "%" PRIu64, rows[i].cpu));
	fprintf(file, "\"length\":%zu},", count);
}

static void payload_write(const struct thread_writer *thread, uint32_t record)
{
	/* Markers have other names for their colours than categories do. */
	static const char *const colors[STATE_NAME_COUNT] = {
		"", "green", "magenta", "purple", "red", "blue", "grey",
	};

	fprintf(thread->writer->file,
		"{\"type\":\"Wait\",\"color\":\"%s\",\"cause\":{\"stack\":%" PRIu32 "}}",
		colors[trace_state(thread->samples, record)],
		thread->writer->trace.stacks.node_of_record[record]);
}

static void markers_write(const struct thread_writer *thread)
{
	const struct trace_sample *waits = thread->waits.items;
	const struct trace_samples *samples = thread->samples;
	size_t count = thread->waits.count;
	FILE *file = thread->writer->file;

	fputs("\"markers\":{", file);
	COLUMN_WRITE(
		file, "name", i, count,
		fprintf(file, "%" PRIu32,
			intern_add_string(&thread->writer->strings,
					  state_names[trace_state(samples, waits[i].record)])));
	COLUMN_WRITE(
		file, "category", i, count,
		fprintf(file, "%zu", CATEGORY_OF_STATES + trace_state(samples, waits[i].record)));
	COLUMN_WRITE(file, "startTime", i, count, milliseconds_write(file, waits[i].start));
	COLUMN_WRITE(file, "endTime", i, count,
		     milliseconds_write(file, waits[i].start + waits[i].length));
	COLUMN_WRITE(file, "phase", i, count, fprintf(file, "%d", MARKER_PHASE_INTERVAL));
	COLUMN_WRITE(file, "data", i, count, payload_write(thread, waits[i].record));
	fprintf(file, "\"length\":%zu},", count);
}

static void thread_write(struct thread_writer *thread, size_t index)
{
	const struct trace_tasks *tasks = &thread->writer->trace.tasks;
	const struct trace_task *task = &tasks->threads.items[index];
	const struct trace_task *process = &tasks->processes.items[task->process];
	const struct trace_samples *samples = thread->samples;
	const struct trace_sample *first = samples->items + samples->firsts[index];
	const struct trace_sample *end = samples->items + samples->firsts[index + 1];
	FILE *file = thread->writer->file;

	thread->rows.count = thread->waits.count = 0;
	thread->running_node = TRACE_NONE;
	/*
	 * The viewer would mark the time before the first row as lost from a full buffer. A row
	 * without a stack gets no tick on the timeline, but is drawn grey unless it has CPU time 0.
	 */
	if (first < end && first->start) {
		row_add(thread, 0, thread->cpu_times ? TRACE_NONE : thread->writer->idle_node, 0);
		row_add(thread, first->start, thread->writer->idle_node, 0);
	}
	for (const struct trace_sample *sample = first; sample < end; sample++)
		sample_add(thread, sample, sample + 1 < end ? sample + 1 : NULL);

	fputs("{\"name\":", file);
	json_string_write(file, task->name);
	fputs(",\"processName\":", file);
	json_string_write(file, process->name);
	fprintf(file, ",\"pid\":\"%" PRIu32 "\",\"tid\":%" PRIu32 ",\"isMainThread\":%s,",
		process->id, task->id, task->id == process->id ? "true" : "false");
	samples_write(thread);
	markers_write(thread);
	fputs("\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[]}",
	      file);
}

void firefox_threads_write(struct firefox_writer *writer)
{
	const struct trace *trace = &writer->trace;
	scoped_free int64_t *weights = trace_values(&trace->samples, writer->type);
	scoped_free int64_t *cpu_times = trace_cpu_times(&trace->samples);
	struct thread_writer thread = {
		.writer = writer,
		.samples = &trace->samples,
		.unit = weight_unit_find(trace->profile, writer->type),
		.weights = weights,
		.cpu_times = cpu_times,
	};

	COLUMN_WRITE(writer->file, "threads", i, trace->tasks.threads.count,
		     thread_write(&thread, i));
	free(thread.rows.items);
	free(thread.waits.items);
}
