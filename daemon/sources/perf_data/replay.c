#include "daemon/sources/perf_data/replay.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "unwind/rule_cache.h"

/* This holds two rounds of perf's default rings on 256 CPUs. */
#define MAX_QUEUED_BYTES (256 << 20)
/* A record's size has 16 bits. Twice that leaves room for a call chain and all its markers. */
#define MAX_STACK_SIZE (128 << 10)
#define MAX_DURATION (SECOND * 3600 * 24 * 366)

static void cgroup_add(struct perf_replay *replay, struct cursor body)
{
	uint64_t id = cursor_uint(&body, 8);
	size_t size = cursor_left(&body);

	if (size && intern_add(&replay->cgroup_ids, &id, sizeof(id)) == replay->cgroup_paths.count)
		array_append(&replay->cgroup_paths,
			     allocated(strndup((const char *)cursor_take(&body, size), size)));
}

static struct span labels_pack(struct perf_replay *replay, size_t type, uint64_t cgroup)
{
	struct bytes *labels = &replay->labels;
	uint32_t id;

	labels->count = 0;
	if (replay->events.type_count > 2)
		label_pack(labels, (struct sample_label){
					   "event", .text = replay->events.types[type].name });
	if (cgroup && intern_find(&replay->cgroup_ids, &cgroup, sizeof(cgroup), &id))
		label_pack(labels, (struct sample_label){ "cgroup",
							  .text = replay->cgroup_paths.items[id] });
	return bytes_span(labels);
}

static struct sample_task task_describe(struct thread_table *threads,
					const struct sample_fields *fields)
{
	struct sample_task task = { .pid = fields->pid, .tid = fields->tid };

	memcpy(task.thread, thread_table_describe(threads, task.tid)->name, sizeof(task.thread));

	const char *comm = thread_table_describe(threads, task.pid)->name;

	memcpy(task.comm, *comm ? comm : task.thread, sizeof(task.comm));
	return task;
}

/*
 * A sample that perf wrote too late may be older than the first. Those that --off-cpu makes up have
 * times near 2^64.
 */
static uint64_t time_place(struct perf_replay *replay, uint64_t time)
{
	if (!replay->samples && time <= INT64_MAX)
		replay->first_time = time;
	time -= MIN(time, replay->first_time);
	if (time > MAX_DURATION) {
		replay->misplaced++;
		return replay->duration;
	}
	replay->duration = MAX(replay->duration, time);
	return time;
}

static void sample_yield(struct perf_replay *replay, const struct task_record *record)
{
	const struct perf_header *header = &replay->file->header;
	unsigned int mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	int64_t values[1 + PERF_MAX_EVENTS];
	struct sample_fields fields;
	size_t type = sample_fields_parse(header, task_record_body(record), &fields)
			      ? perf_events_weigh(&replay->events, header, &fields, values)
			      : 0;

	if (!type) {
		replay->unreadable++;
		return;
	}

	struct sample sample = {
		.source = &replay->source,
		.time = time_place(replay, fields.time),
		.cpu = fields.cpu,
		.task = task_describe(&replay->threads, &fields),
		.values = values,
		.labels = labels_pack(replay, type, fields.cgroup),
	};
	struct thread *thread = thread_table_get(&replay->threads, fields.tid);

	thread->is_in_exec &= mode != PERF_RECORD_MISC_USER;
	sample_stack_make(&replay->stacks, &fields, mode, thread->is_in_exec, &sample);
	if (!replay->consumer->add(replay->consumer, &sample))
		replay->consumer->flush(replay->consumer);
	replay->samples++;
	replay->first_event_samples += type == 1;
	replay->first_event_total += (double)values[1];
}

static void record_apply(void *context, const struct task_record *record)
{
	struct perf_replay *replay = context;

	if (record->header.type == PERF_RECORD_SAMPLE) {
		sample_yield(replay, record);
		return;
	}
	thread_table_apply(&replay->threads, record);
	if (perf_mappings_apply(&replay->mappings, record))
		thread_table_get(&replay->threads, record->trailer.tid)->is_in_exec = false;
}

/* Queues a record that has to be applied in order of time, and applies any other at once. */
static void record_take(struct perf_replay *replay, struct perf_record *record)
{
	struct perf_file *file = replay->file;
	struct record_trailer trailer = { 0 };
	struct sample_fields fields;
	uint64_t break_offset;

	if (record->header.type == PERF_RECORD_SAMPLE) {
		sample_fields_parse(&file->header, record->body, &fields);
		trailer.time = MIN(fields.time, INT64_MAX);
	} else if (is_task_record(&record->header)) {
		trailer = perf_header_trailer(&file->header, &record->body);
	} else {
		if (record->header.type == PERF_RECORD_CGROUP)
			cgroup_add(replay, record->body);
		perf_losses_add(&file->losses, &record->header, record->body, &break_offset);
		perf_header_add(&file->header, record);
		perf_mappings_add_build_ids(&replay->mappings, &file->header);
		return;
	}
	task_queue_add(&replay->queue, &record->header, record->body, trailer, record->position);
}

/* If @stops_at_sample, returns whether it has queued a sample, which is then the first. */
static bool records_read(struct perf_replay *replay, bool stops_at_sample)
{
	struct perf_record record;

	while (perf_walk_next(&replay->walk, &record)) {
		record_take(replay, &record);
		if (stops_at_sample && record.header.type == PERF_RECORD_SAMPLE)
			return true;
		task_queue_advance(&replay->queue, record.header.type == TOOL_RECORD_FINISHED_ROUND,
				   MAX_QUEUED_BYTES, record_apply, replay);
	}
	return false;
}

static int walk_end(const struct perf_replay *replay)
{
	const struct perf_input *input = &replay->file->input;

	if (input->error)
		return error_set(input->error, "cannot read %s: %m; copy it again", input->name);
	return perf_file_end_walk(replay->file, &replay->walk);
}

static int replay_drain(struct source *source, struct sample_consumer *consumer)
{
	struct perf_replay *replay = (struct perf_replay *)source;

	replay->consumer = consumer;
	if (replay->has_samples)
		records_read(replay, false);
	task_queue_flush(&replay->queue, UINT64_MAX, record_apply, replay);
	if (!source->period && replay->first_event_samples > 0)
		source->period =
			(uint64_t)(replay->first_event_total / replay->first_event_samples);
	if (replay->unreadable)
		log_warning("%" PRIu64
			    " samples in %s are damaged, and are left out; copy it again",
			    replay->unreadable, replay->file->input.name);
	if (replay->misplaced)
		log_warning(
			"%" PRIu64
			" samples in %s have times far outside the recording, and count at its end",
			replay->misplaced, replay->file->input.name);
	if (replay->mappings.processes.table.forgotten)
		log_warning(
			"mappings took more than %d MiB, so some processes lack theirs; record fewer processes, or for less time",
			MAX_MAPPINGS_BYTES >> 20);
	return walk_end(replay);
}

/* The kernel does not say what kind of records it had no room for. Nearly all are samples. */
static struct capture_counts replay_count(const struct source *source)
{
	const struct perf_replay *replay = (const struct perf_replay *)source;
	const struct perf_losses *losses = &replay->file->losses;
	uint64_t lost = MIN(MAX(losses->records, losses->samples), INT64_MAX);

	return (struct capture_counts){ .samples = replay->samples + replay->unreadable + lost,
					.ring_full = lost,
					.throttles = losses->throttles };
}

static void replay_close(struct source *source)
{
	struct perf_replay *replay = (struct perf_replay *)source;

	perf_events_deinit(&replay->events);
	perf_mappings_deinit(&replay->mappings);
	stack_maker_deinit(&replay->stacks);
	perf_walk_deinit(&replay->walk);
	task_queue_deinit(&replay->queue);
	thread_table_deinit(&replay->threads);
	intern_deinit(&replay->cgroup_ids);
	array_for_each(path, &replay->cgroup_paths)
		free(*path);
	free(replay->cgroup_paths.items);
	free(replay->labels.items);
	image_unref(source->kernel);
	free(replay);
}

static const struct source_ops replay_ops = {
	.drain = replay_drain,
	.close = replay_close,
	.count = replay_count,
};

static int contents_check(const struct perf_replay *replay)
{
	const struct perf_header *header = &replay->file->header;
	const char *name = replay->file->input.name;

	if (replay->has_samples)
		return 0;
	if (header->has_trace_info)
		return error_set(
			ENODATA,
			"%s holds a hardware trace, not samples; use `unspool spe convert` for Arm SPE, or else `perf inject --itrace`",
			name);
	if (header->is_directory)
		return error_set(ENOTSUP,
				 "the samples of %s are in other files; record without --threads",
				 name);
	if (!header->attributes.count)
		return error_set(EBADMSG, "%s ends before it names any event; record it again",
				 name);
	return 0;
}

/*
 * perf writes the architecture last. Without it, this machine's is assumed; the unwinder stops at
 * any file that is for another.
 */
static const struct perf_machine *machine_find(const struct perf_header *header)
{
	struct utsname system = { 0 };

	uname(&system);
	return perf_machine_find(*header->architecture ? header->architecture : system.machine);
}

int perf_replay_open(struct perf_file *file, struct symfs *symfs, struct perf_replay **result)
{
	int r = perf_header_read(&file->header, &file->input);

	if (r < 0)
		return r;

	struct perf_replay *replay = new_object(struct perf_replay);
	scoped(source_drop) struct source *source = &replay->source;

	*source = (struct source){ .ops = &replay_ops,
				   .fd = -1,
				   .period_type = 1,
				   .default_type = 1,
				   .kernel = image_new(IMAGE_KERNEL, KERNEL_IMAGE_NAME) };
	replay->file = file;
	replay->walk = perf_file_walk(file);
	perf_mappings_init(&replay->mappings, file, symfs);
	if (!file->input.is_stream)
		perf_mappings_survey(&replay->mappings, file);
	replay->has_samples = records_read(replay, true);
	r = contents_check(replay);
	if (r == 0)
		r = perf_events_init(&replay->events, &file->header, file->input.name);
	if (r < 0)
		return r;

	source->types = replay->events.types;
	source->type_count = replay->events.type_count;
	source->period = perf_events_period(&replay->events);
	source->max_stack = replay->events.has_stacks ? MAX_STACK_SIZE : 0;
	replay->stacks = (struct stack_maker){ .machine = machine_find(&file->header),
					       .kernel = source->kernel,
					       .processes = &replay->mappings.processes.table,
					       .has_stacks = replay->events.has_stacks,
					       .checker.cache = new_object(struct rule_cache) };
	*result = (struct perf_replay *)take(source);
	return 0;
}
