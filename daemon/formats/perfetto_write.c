/* Writes the clock, the sample types and the samples, and puts the parts together. */
#include "daemon/base/error.h"
#include "daemon/formats/perfetto.h"
#include "daemon/formats/perfetto_packets.h"

/* The default type comes first, as the weight that the viewer opens with. */
static size_t type_at(const struct profile *profile, size_t position)
{
	size_t primary = profile_default_type(profile);

	return position ? position - (position <= primary) : primary;
}

/*
 * The unit is always given as text. "ns" is Perfetto's own word, by which its module
 * stacks.cpu_profiling recognises samples of time.
 */
static void measure_put(struct bytes *out, const struct profile *profile, size_t position)
{
	struct value_type type = profile->sample_types.items[type_at(profile, position)];
	const char *unit = profile_string(profile, type.unit);
	size_t start = nested_begin(out, position ? SAMPLE_DEFAULTS_FIELD_FOLLOWER
						  : SAMPLE_DEFAULTS_FIELD_PRIMARY);

	text_put(out, MEASURE_FIELD_NAME, profile_string(profile, type.type));
	text_put(out, MEASURE_FIELD_UNIT_TEXT, strcmp(unit, "nanoseconds") ? unit : "ns");
	nested_end(out, start);
}

static void clock_put(struct bytes *out, unsigned int clock, uint64_t time)
{
	size_t start = nested_begin(out, SNAPSHOT_FIELD_CLOCK);

	number_put(out, CLOCK_FIELD_ID, clock);
	present_number_put(out, CLOCK_FIELD_TIMESTAMP, time);
	nested_end(out, start);
}

/*
 * Perfetto wants the time since boot in every trace, and lines traces up by it. A profile does not
 * have that time, so the date stands for it, which is the same in all of unspool's traces.
 */
static void clock_write(struct perfetto_writer *writer)
{
	packet_begin(writer, PACKET_FIELD_CLOCK_SNAPSHOT);
	number_put(&writer->out, SNAPSHOT_FIELD_PRIMARY_CLOCK, PERFETTO_CLOCK_REALTIME);
	clock_put(&writer->out, PERFETTO_CLOCK_REALTIME, writer->trace.samples.date);
	clock_put(&writer->out, PERFETTO_CLOCK_BOOTTIME, writer->trace.samples.date);
	packet_end(writer);
}

/* Perfetto recognises a trace by its first bytes, so these packets are not compressed. */
static void header_write(struct perfetto_writer *writer)
{
	const struct profile *profile = writer->trace.profile;
	bool has_date = writer->trace.samples.date;
	struct bytes *out = &writer->out;

	if (has_date)
		clock_write(writer);

	size_t packet = nested_begin(out, TRACE_FIELD_PACKET);

	number_put(out, PACKET_FIELD_SEQUENCE_ID, PERFETTO_SEQUENCE);
	number_put(out, PACKET_FIELD_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);

	size_t defaults = nested_begin(out, PACKET_FIELD_DEFAULTS);

	number_put(out, DEFAULTS_FIELD_CLOCK, has_date ? PERFETTO_CLOCK_REALTIME : 0);

	size_t sample_defaults = nested_begin(out, DEFAULTS_FIELD_STACK_SAMPLE);

	text_put(out, SAMPLE_DEFAULTS_FIELD_SOURCE, "unspool");
	for (size_t position = 0; position < profile->sample_types.count; position++)
		measure_put(out, profile, position);
	nested_end(out, sample_defaults);
	nested_end(out, defaults);
	nested_end(out, packet);
	fwrite(out->items, 1, take_replacing(out->count, 0), writer->file);
}

static void task_write(struct perfetto_writer *writer, size_t index)
{
	const struct trace_tasks *tasks = &writer->trace.tasks;
	const struct trace_task *thread = &tasks->threads.items[index];
	struct bytes *out = &writer->out;

	packet_begin(writer, PACKET_FIELD_INTERNED_DATA);

	size_t start = nested_begin(out, INTERNED_FIELD_TASK);

	number_put(out, ENTRY_FIELD_IID, index + 1);
	present_number_put(out, TASK_ENTRY_FIELD_PID, tasks->processes.items[thread->process].id);
	present_number_put(out, TASK_ENTRY_FIELD_TID, thread->id);
	nested_end(out, start);
	packet_end(writer);
}

/* @values has an array for each position of a weight. */
static void sample_write(struct perfetto_writer *writer, const struct trace_sample *sample,
			 size_t thread, int64_t *const *values)
{
	const struct trace *trace = &writer->trace;
	uint64_t count = trace_piece_count(&trace->samples, sample);
	size_t width = trace->profile->sample_types.count;
	struct bytes *out = &writer->out;

	for (uint64_t piece = 0; piece < count; piece++) {
		timed_packet_begin(writer, trace_piece_start(sample, piece, count),
				   PACKET_FIELD_STACK_SAMPLE);
		number_put(out, STACK_SAMPLE_FIELD_TASK_IID, thread + 1);
		number_put(out, STACK_SAMPLE_FIELD_CALLSTACK_IID,
			   trace->stacks.node_of_record[sample->record] + 1);
		present_number_put(out, STACK_SAMPLE_FIELD_PRIMARY_WEIGHT,
				   trace_piece_value(values[0][sample->index], piece, count));

		size_t start = nested_begin(out, STACK_SAMPLE_FIELD_FOLLOWER_WEIGHTS);

		for (size_t i = 1; i < width; i++)
			varint_put(out, trace_piece_value(values[i][sample->index], piece, count));
		nested_end(out, start);
		packet_end(writer);
	}
}

static void samples_write(struct perfetto_writer *writer)
{
	const struct trace_samples *samples = &writer->trace.samples;
	size_t width = samples->profile->sample_types.count;
	scoped_free int64_t **values = new_array(int64_t *, width);

	for (size_t i = 0; i < width; i++)
		values[i] = trace_values(samples, type_at(samples->profile, i));
	for (size_t thread = 0; width && thread < writer->trace.tasks.threads.count; thread++) {
		task_write(writer, thread);
		for (size_t i = samples->firsts[thread]; i < samples->firsts[thread + 1]; i++)
			sample_write(writer, &samples->items[i], thread, values);
	}
	for (size_t i = 0; i < width; i++)
		free(values[i]);
}

static int values_check(const struct profile *profile)
{
	array_for_each(value, &profile->values) {
		if (*value < 0)
			return error_set(
				EINVAL,
				"Perfetto has no negative weights, which a difference needs; use --format firefox or html");
	}
	return 0;
}

int perfetto_write(struct named_stacks *stacks, const char *title, FILE *file)
{
	struct perfetto_writer writer = { .file = file };
	int r = values_check(stacks->profile);

	if (r == 0)
		r = trace_fill(&writer.trace, stacks, profile_default_type(stacks->profile));
	if (r == 0) {
		header_write(&writer);
		perfetto_stacks_write(&writer);
		perfetto_tracks_write(&writer, title);
		samples_write(&writer);
		packets_flush(&writer);
	}
	trace_deinit(&writer.trace);
	free(writer.out.items);
	return r;
}
