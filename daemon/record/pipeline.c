#include "daemon/record/pipeline.h"

#include <sys/param.h>

#include "daemon/record/vector_queue.h"
#include "daemon/record/window_profile.h"
#include "daemon/record/worker_pool.h"
#include "daemon/sources/registers/snapshot.h"

/* Half of what a slow CPU sustains with stacks of 64 frames; docs/benchmarks.md has the rates. */
#define SAMPLES_PER_THREAD_SECOND 32000

struct pipeline {
	struct sample_consumer consumer;
	struct source *source;
	struct worker_pool *workers; /* NULL if the source has no stacks */
	struct runtime_tracker runtimes;
	struct missing_tables tables;
	ARRAY(struct window *) windows;
	struct wakers wakers;
	struct walk_counts walks; /* of the last drain */
	uint64_t last_drain;
	struct known_cgroups cgroups;

	/* These serve only samples that carry registers. */
	struct vector_queue vector_queue;
	struct vector_counts vector_counts;
	bool register_labels;
	struct bytes labels;
};

static void windows_add(struct pipeline *pipeline, unsigned int worker, const struct sample *sample,
			const struct walked_stack *stack)
{
	array_for_each(window, &pipeline->windows)
		window_add(*window, worker, sample, stack);
}

/* The labels of @sample, followed by one for each register that has a value. */
static struct span labels_with_registers(struct pipeline *pipeline, const struct sample *sample)
{
	struct bytes *labels = &pipeline->labels;
	char text[REGISTER_TEXT_SIZE];

	labels->count = 0;
	bytes_append(labels, sample->labels.data, sample->labels.size);
	array_for_each(wanted, pipeline->source->registers) {
		if (snapshot_text(sample->interrupted, wanted, text))
			label_pack(labels, (struct sample_label){ wanted->name, .text = text });
	}
	return bytes_span(labels);
}

static void deliver_with_registers(void *context, const struct sample *sample,
				   const struct walked_stack *stack)
{
	struct pipeline *pipeline = context;
	struct sample labelled = *sample;

	if (pipeline->register_labels)
		labelled.labels = labels_with_registers(pipeline, sample);
	pipeline->vector_counts.user_samples += snapshot_is_user_mode(sample->interrupted);
	pipeline->vector_counts.with_vectors += sample->interrupted->vectors != NULL;
	windows_add(pipeline, 0, &labelled, stack);
}

static void deliver_wait(struct pipeline *pipeline, const struct sample *sample,
			 const struct walked_stack *stack)
{
	const struct sample_wait *wait = sample->wait;
	struct sample other = *sample;

	if (wait->role == ROLE_WAKER)
		wakers_add(&pipeline->wakers, sample, stack);
	if (wait->role != ROLE_WAITER)
		return;
	array_for_each(window, &pipeline->windows)
		window_add_woken(*window, sample, stack, wakers_find(&pipeline->wakers, wait));
	other.values = wait->other_values;
	other.labels = wait->other_labels;
	other.span = wait->other_span;
	if (other.values)
		windows_add(pipeline, 0, &other, stack);
}

static void deliver(void *context, unsigned int worker, const struct sample *sample,
		    const struct walked_stack *stack)
{
	struct pipeline *pipeline = context;

	if (sample->wait)
		deliver_wait(pipeline, sample, stack);
	else if (sample->interrupted)
		vector_queue_add(&pipeline->vector_queue, sample, stack);
	else
		windows_add(pipeline, worker, sample, stack);
}

static bool consumer_add(struct sample_consumer *consumer, const struct sample *sample)
{
	struct pipeline *pipeline = (struct pipeline *)consumer;

	if (pipeline->workers)
		return worker_pool_add(pipeline->workers, sample);
	deliver(pipeline, 0, sample,
		&(struct walked_stack){ sample->frames, sample->frame_count,
					.status = UNWIND_COMPLETE });
	return true;
}

static void consumer_flush(struct sample_consumer *consumer)
{
	struct pipeline *pipeline = (struct pipeline *)consumer;

	if (pipeline->workers)
		worker_pool_run(pipeline->workers);
}

static void consumer_add_vectors(struct sample_consumer *consumer, uint64_t time, uint32_t cpu,
				 const uint8_t *values)
{
	vector_queue_complete(&((struct pipeline *)consumer)->vector_queue, time, cpu, values);
}

static void consumer_add_code(struct sample_consumer *consumer, const struct span *record)
{
	runtime_tracker_add_code(&((struct pipeline *)consumer)->runtimes, record);
}

static int recipe_install(void *context, pid_t pid, const struct recipe *recipe)
{
	struct source *source = context;

	return source->ops->set_recipe(source, pid, recipe);
}

static unsigned int thread_count_choose(const struct source *source, uint64_t asked)
{
	uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t needed = 1 + source->rate * cpus / SAMPLES_PER_THREAD_SECOND;

	/* Samples with registers must stay in order, for the vector queue and the sample file. */
	if (source->registers)
		return 1;
	return asked ?: MIN(MIN(needed, cpus), MAX_THREADS);
}

static int workers_open(struct pipeline *pipeline, const struct pipeline_options *options)
{
	const struct worker_pool_config config = {
		.threads = thread_count_choose(pipeline->source, options->threads),
		.unwinding = options->unwinding,
		.max_stack = pipeline->source->max_stack,
		.preallocates = options->preallocates,
		.replayed = options->replayed,
		.processes = pipeline->source->processes,
		.runtimes = &pipeline->runtimes,
		.tables = &pipeline->tables,
		.stack_hints = pipeline->source->stack_hints,
		.deliver = deliver,
		.context = pipeline,
	};

	return worker_pool_open(&config, &pipeline->workers);
}

int pipeline_open(struct source *source, const struct pipeline_options *options,
		  struct pipeline **result)
{
	scoped(pipeline_drop) struct pipeline *pipeline = new_object(struct pipeline);

	*pipeline = (struct pipeline){
		.consumer = { consumer_add, consumer_flush, consumer_add_vectors,
			      consumer_add_code },
		.source = source,
		.runtimes = { source->processes, recipe_install, .context = source },
		.tables = { .debug_dirs = options->debug_dirs, .may_wait = options->may_wait },
		.vector_queue = { .release = deliver_with_registers, .context = pipeline },
		.register_labels = options->register_labels,
	};
	known_cgroups_init(&pipeline->cgroups);

	int r = source->max_stack ? workers_open(pipeline, options) : 0;

	if (r < 0)
		return r;
	if (source->reads_interpreters)
		runtime_tracker_start(&pipeline->runtimes);
	*result = take(pipeline);
	return 0;
}

void pipeline_close(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	worker_pool_close(pipeline->workers);
	missing_tables_deinit(&pipeline->tables);
	pipeline->windows.count = 0; /* their owner may have freed them already */
	vector_queue_flush(&pipeline->vector_queue);
	wakers_expire(&pipeline->wakers, UINT64_MAX);
	source_drop(&pipeline->source);
	known_cgroups_deinit(&pipeline->cgroups);
	free(pipeline->windows.items);
	free(pipeline->labels.items);
	free(pipeline);
}

void pipeline_add_window(struct pipeline *pipeline, struct window *window)
{
	window->tally.known_cgroups = &pipeline->cgroups;
	array_append(&pipeline->windows, window);
}

void pipeline_remove_window(struct pipeline *pipeline, const struct window *window)
{
	array_for_each(open, &pipeline->windows) {
		if (*open == window)
			*open = pipeline->windows.items[--pipeline->windows.count];
	}
}

int pipeline_fd(const struct pipeline *pipeline)
{
	return pipeline->source->fd;
}

uint64_t pipeline_tick(const struct pipeline *pipeline, uint64_t longest)
{
	return runtime_tracker_tick(&pipeline->runtimes, longest);
}

bool pipeline_may_rest(const struct pipeline *pipeline)
{
	const struct source *source = pipeline->source;

	return pipeline->walks.all && !pipeline->walks.unusual && source->ops->is_quiet &&
	       monotonic_now() - pipeline->last_drain < PIPELINE_LONG_TICK &&
	       source->ops->is_quiet(source);
}

void pipeline_start(struct pipeline *pipeline)
{
	pipeline->source->ops->start(pipeline->source);
}

static int drain(struct pipeline *pipeline, bool is_last)
{
	missing_tables_poll(&pipeline->tables);

	int r = pipeline->source->ops->drain(pipeline->source, &pipeline->consumer);

	pipeline->last_drain = monotonic_now();
	if (pipeline->workers)
		pipeline->walks = worker_pool_take_counts(pipeline->workers);
	if (is_last)
		vector_queue_flush(&pipeline->vector_queue);
	else
		vector_queue_release_ready(&pipeline->vector_queue, event_clock_now());
	if (pipeline->wakers.by_tid)
		wakers_expire(&pipeline->wakers, event_clock_now());
	array_for_each(window, &pipeline->windows)
		window_end_drain(*window, is_last);
	known_cgroups_update(&pipeline->cgroups, is_last);
	return r;
}

int pipeline_drain(struct pipeline *pipeline)
{
	return drain(pipeline, false);
}

void pipeline_sweep(struct pipeline *pipeline)
{
	struct source *source = pipeline->source;

	if (source->ops->sweep)
		source->ops->sweep(source, &pipeline->consumer, event_clock_now());
	array_for_each(window, &pipeline->windows)
		window_end_drain(*window, false);
	known_cgroups_update(&pipeline->cgroups, false);
}

void pipeline_stop(struct pipeline *pipeline)
{
	pipeline->source->ops->stop(pipeline->source);
	drain(pipeline, true);
}

struct source *pipeline_source(const struct pipeline *pipeline)
{
	return pipeline->source;
}

struct capture_counts pipeline_counts(const struct pipeline *pipeline)
{
	const struct source *source = pipeline->source;

	return source->ops->count ? source->ops->count(source) : (struct capture_counts){ 0 };
}

struct vector_counts pipeline_vector_counts(const struct pipeline *pipeline)
{
	return pipeline->vector_counts;
}

size_t pipeline_count_running(struct pipeline *pipeline)
{
	struct live_processes *processes = pipeline->source->processes;
	uint64_t known;

	/* The last process may have forked just before it ended, as a daemon does. */
	do {
		size_t count = live_processes_count_running(processes);

		if (count)
			return count;
		known = processes->table.added;
		pipeline_drain(pipeline);
	} while (processes->table.added != known);
	return 0;
}

struct profile *pipeline_window_profile(struct pipeline *pipeline, const struct window *window,
					struct symbolize_options naming)
{
	return window_profile(window, pipeline->source, naming);
}
