#include "daemon/sources/bpf/source.h"
#include "daemon/sources/bpf/kernel_types.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/base/error.h"
#include "daemon/os/cgroup.h"
#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/sample_record.h"
#include "daemon/sources/bpf/sampler.h"
#include "daemon/sources/bpf/vectors.h"
#include "daemon/sources/bpf/walker.h"
#include "daemon/sources/perf_event/cpu_events.h"
#include "daemon/sources/targets.h"

#define SWEEP_INTERVAL (SECOND / 2)
#define HOTPLUG_CHECK_INTERVAL (100 * MILLISECOND)
/* The reader is behind if one drain takes this long, or if it finds the ring half full. */
#define MAX_LAG (10 * SECOND)
/* With `limits_lag`, the limit is lower, and budgets stay in force for a while afterwards. */
#define MAX_LIMITED_LAG SECOND
#define BUDGET_HOLD_TIME (30 * SECOND)
/* A new mapping causes no wake-up, so while files come and go quickly, a timer causes one. */
#define FAST_POLL_INTERVAL (3 * MILLISECOND)
#define MAX_IDLE_FILE_TIME (5 * SECOND)

struct bpf_source {
	struct source source; /* its descriptor is an epoll of the rings and the timer */
	struct capture_options options;
	struct sample_type types[SAMPLE_VALUE_COUNT];
	struct capture_counts counts; /* those that perf reports */

	struct cpu_events *events;
	struct sampler *sampler;
	struct vectors *vectors; /* NULL unless vector registers were asked for */
	struct walker *walker;	 /* NULL until an interpreter is met */
	int timer;

	struct event_queue queue;
	struct live_processes processes;
	struct kernel_code *kernel;
	uint64_t last_sweep, last_hotplug_check;
	uint64_t drain_start, budgets_until; /* CLOCK_MONOTONIC_COARSE */
	bool ring_was_half_full;

	struct record_parser parser;
	/* The first `in_use` samples are with the consumer. The others are kept to be reused. */
	ARRAY(struct parsed_sample *) samples;
	size_t in_use;
	struct sample_consumer *consumer; /* during a drain */
};

/*
 * Budgets apply only while the reader is falling behind the ring. Until then an expensive process
 * delays no other, so its stacks are unwound in full. This runs for each sample, and so reads the
 * coarse clock, which is the cheapest.
 */
static void lag_check(struct bpf_source *bpf)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC_COARSE);
	bool limits_lag = bpf->options.limits_lag;
	bool is_behind = bpf->ring_was_half_full ||
			 now - bpf->drain_start > (limits_lag ? MAX_LIMITED_LAG : MAX_LAG);

	if (is_behind && limits_lag)
		bpf->budgets_until = now + BUDGET_HOLD_TIME;
	bpf->processes.enforces_budgets = is_behind || now < bpf->budgets_until;
}

static void events_apply(struct bpf_source *bpf, uint64_t until)
{
	const struct process_event *event;

	while ((event = event_queue_take(&bpf->queue, until))) {
		process_table_apply(&bpf->processes.table, event);
		if (live_processes_is_watched(&bpf->processes, event->pid))
			lag_check(bpf);
	}
}

/* The consumer has finished with all samples, so the kernel may overwrite their records. */
static void samples_release(struct bpf_source *bpf)
{
	bpf->in_use = 0;
	sample_ring_release(sampler_ring(bpf->sampler));
}

static void consumer_flush(void *context)
{
	struct bpf_source *bpf = context;

	bpf->consumer->flush(bpf->consumer);
}

static void sample_yield(struct bpf_source *bpf, struct sample_ring *ring,
			 const struct span *record)
{
	if (bpf->in_use == bpf->samples.count)
		array_append(&bpf->samples, new_object(struct parsed_sample));

	struct parsed_sample *parsed = bpf->samples.items[bpf->in_use];

	/* This also skips the short records whose only purpose is to wake the reader. */
	if (!sample_record_parse(&bpf->parser, record, parsed))
		return;
	bpf->in_use++;
	events_apply(bpf, parsed->sample.time);
	if (!bpf->consumer->add(bpf->consumer, &parsed->sample)) {
		if (sample_ring_held(ring) <= ring->size / 8)
			return;
		consumer_flush(bpf);
	}
	samples_release(bpf);
	lag_check(bpf);
}

static bool is_code_record(const struct span *record)
{
	return record->size >= sizeof(struct code_record) &&
	       ((const struct code_record *)record->data)->mark == CODE_RECORD_MARK;
}

/* The events go first, since the code belongs to the program that the process ran at that time. */
static void code_yield(struct bpf_source *bpf, const struct span *record)
{
	events_apply(bpf, ((const struct code_record *)record->data)->time);
	bpf->consumer->add_code(bpf->consumer, record);
}

static void samples_yield(struct bpf_source *bpf, uint64_t end)
{
	struct sample_ring *ring = sampler_ring(bpf->sampler);
	struct span record;

	bpf->drain_start = clock_now(CLOCK_MONOTONIC_COARSE);
	bpf->ring_was_half_full = end - ring->next > ring->size / 2;
	lag_check(bpf);
	while (sample_ring_take(ring, end, &record)) {
		if (is_kernel_name(&record))
			kernel_code_learn(bpf->kernel, &record, consumer_flush, bpf);
		else if (is_code_record(&record))
			code_yield(bpf, &record);
		else
			sample_yield(bpf, ring, &record);
	}
	consumer_flush(bpf);
	samples_release(bpf);
}

static void vectors_yield(struct bpf_source *bpf, uint64_t end)
{
	struct sample_key key;
	const uint8_t *values;

	while (vectors_take(bpf->vectors, end, &key, &values))
		bpf->consumer->add_vectors(bpf->consumer, key.time, key.cpu, values);
}

static void tables_maintain(struct bpf_source *bpf, uint64_t now)
{
	const struct itimerspec soon = { .it_value.tv_nsec = FAST_POLL_INTERVAL };

	live_processes_recover(&bpf->processes);
	if (live_processes_need_fast_polling(&bpf->processes, now))
		timerfd_settime(bpf->timer, 0, &soon, NULL);
	if (now - bpf->last_sweep >= SWEEP_INTERVAL) {
		live_processes_sweep(&bpf->processes, now);
		kernel_code_sweep(bpf->kernel, now);
		bpf->last_sweep = now;
	}
}

static int bpf_source_drain(struct source *source, struct sample_consumer *consumer)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	struct epoll_event ready[64];

	/* This only makes the descriptor unreadable again: every ring is read in any case. */
	epoll_wait(source->fd, ready, ARRAY_SIZE(ready), 0);
	bpf->consumer = consumer;

	/*
	 * The order matters. Each vector record before its end is of a sample before the samples'
	 * end, and each process event that precedes one of those samples is read afterwards.
	 */
	uint64_t end_of_vectors = bpf->vectors ? vectors_end(bpf->vectors) : 0;
	uint64_t now = event_clock_now();
	uint64_t end_of_samples = sample_ring_end(sampler_ring(bpf->sampler));

	if (now - bpf->last_hotplug_check >= HOTPLUG_CHECK_INTERVAL) {
		cpu_events_follow_hotplug(bpf->events, &bpf->queue, &bpf->counts);
		bpf->last_hotplug_check = now;
	}
	cpu_events_read(bpf->events, &bpf->queue, &bpf->counts);
	samples_yield(bpf, end_of_samples);
	if (bpf->vectors)
		vectors_yield(bpf, end_of_vectors);
	/* Later events must wait, because samples that are older than those may yet arrive. */
	events_apply(bpf, now);
	tables_maintain(bpf, now);
	return 0;
}

static void bpf_source_start(struct source *source)
{
	kernel_types_keep(false);
	cpu_events_enable(((struct bpf_source *)source)->events, true);
}

static void bpf_source_stop(struct source *source)
{
	cpu_events_enable(((struct bpf_source *)source)->events, false);
}

static struct capture_counts bpf_source_count(const struct source *source)
{
	const struct bpf_source *bpf = (const struct bpf_source *)source;
	struct capture_counts counts = bpf->counts;

	sampler_count(bpf->sampler, &counts);
	return counts;
}

static int bpf_source_set_recipe(struct source *source, pid_t pid, const struct recipe *recipe)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	int r = bpf->walker ? 0 : walker_open(bpf->sampler, &bpf->walker);

	if (r < 0)
		return r;
	walker_set_recipe(bpf->walker, pid, recipe);
	return 0;
}

static void bpf_source_close(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	cpu_events_close(bpf->events);
	vectors_close(bpf->vectors);
	walker_close(bpf->walker);
	sampler_close(bpf->sampler);
	fd_drop(&source->fd);
	fd_drop(&bpf->timer);
	event_queue_deinit(&bpf->queue);
	live_processes_deinit(&bpf->processes);
	kernel_code_free(bpf->kernel);
	array_for_each(parsed, &bpf->samples)
		parsed_sample_free(*parsed);
	free(bpf->samples.items);
	free(bpf);
}

static const struct source_ops bpf_source_ops = {
	.start = bpf_source_start,
	.stop = bpf_source_stop,
	.drain = bpf_source_drain,
	.close = bpf_source_close,
	.count = bpf_source_count,
	.set_recipe = bpf_source_set_recipe,
};

static struct bpf_source *bpf_source_new(const struct capture_options *options)
{
	struct bpf_source *bpf = new_object(struct bpf_source);

	bpf->options = *options;
	bpf->timer = -1;
	live_processes_init(&bpf->processes);
	bpf->processes.images.max_idle_time = options->closes_idle_files ? MAX_IDLE_FILE_TIME : 0;
	bpf->types[SAMPLE_COUNT] = (struct sample_type){ "samples", "count" };
	bpf->types[SAMPLE_WEIGHT] =
		event_is_clock(&options->event)
			? (struct sample_type){ "cpu", "nanoseconds" }
			: (struct sample_type){ bpf->options.event.name, "count" };
	bpf->source = (struct source){
		.ops = &bpf_source_ops,
		.fd = -1,
		.processes = &bpf->processes,
		.types = bpf->types,
		.type_count = SAMPLE_VALUE_COUNT,
		.main_type = SAMPLE_WEIGHT,
		.period = capture_period(options) ?: 1,
		.max_stack = options->max_stack,
		.rate = capture_rate(options),
		.reads_interpreters = options->runtimes,
		.registers = options->reads_registers ? &bpf->options.registers : NULL,
	};
	return bpf;
}

static int epoll_add(struct bpf_source *bpf, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };

	if (bpf->source.fd < 0 || fd < 0 ||
	    epoll_ctl(bpf->source.fd, EPOLL_CTL_ADD, fd, &readable) < 0)
		return error_set(errno, "cannot wait for samples: %m; raise `ulimit -n`");
	return 0;
}

static int sampler_start(struct bpf_source *bpf)
{
	/* The processes that are known before the start may need the walker too. */
	kernel_types_keep(bpf->options.runtimes);

	int r = sampler_open(&bpf->options, &bpf->sampler);

	if (r < 0)
		return r;
	bpf->kernel = kernel_code_new(bpf->sampler);
	bpf->source.kernel = kernel_code_image(bpf->kernel);
	bpf->source.kernel_names = (struct kernel_names){ kernel_code_find, bpf->kernel };
	bpf->parser = (struct record_parser){ .source = &bpf->source, .kernel = bpf->kernel };

	bpf->source.fd = epoll_create1(EPOLL_CLOEXEC);
	bpf->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	r = epoll_add(bpf, bpf->timer);
	if (r < 0)
		return r;
	r = epoll_add(bpf, sampler_ring_fd(bpf->sampler));
	if (r < 0)
		return r;
	return cpu_events_attach(bpf->events, sampler_program_fd(bpf->sampler), bpf->source.fd);
}

static int target_add(void *sampler, pid_t id)
{
	return sampler_add_target(sampler, id);
}

static int targets_add(struct bpf_source *bpf, int cgroup)
{
	const struct capture_options *options = &bpf->options;
	int r = targets_watch(options, &bpf->processes, target_add, bpf->sampler);

	if (r < 0)
		return r;
	if (options->scope == SCOPE_COMMAND)
		return sampler_follow_command(bpf->sampler, options->ids.items[0]);
	return options->scope == SCOPE_CGROUP ? sampler_set_cgroup(bpf->sampler, cgroup) : 0;
}

static int registers_start(struct bpf_source *bpf)
{
	struct vector_shape shape = vector_shape_of(&bpf->options.registers);

	bpf->parser.blank_snapshot = (struct snapshot){
		.kernel_abi = register_machine_probe().abi,
		.has_words = event_has_registers(&bpf->options.event),
		.shape = shape,
	};
	if (!vector_shape_bytes(shape))
		return 0;

	bool direct = vectors_are_direct();
	int r = vectors_open(bpf->sampler, shape, direct, &bpf->vectors);

	if (r < 0)
		return r;
	bpf->source.vector_means = vectors_means(direct);
	return epoll_add(bpf, vectors_fd(bpf->vectors));
}

int bpf_source_open(const struct capture_options *options, struct source **result)
{
	scoped_fd cgroup = options->cgroup ? cgroup_open(options->cgroup) : -1;

	if (options->cgroup && cgroup < 0)
		return cgroup;

	struct bpf_source *bpf = bpf_source_new(options);
	scoped(source_drop) struct source *source = &bpf->source;
	int r = cpu_events_open(options, &bpf->events);

	if (r < 0)
		return r;
	r = sampler_start(bpf);
	if (r < 0)
		return r;
	/* Events flow before /proc is read, so that no change falls between the two. */
	r = targets_add(bpf, cgroup);
	if (r < 0)
		return r;
	r = options->reads_registers ? registers_start(bpf) : 0;
	if (r < 0)
		return r;
	/* If this fails, the first interpreter tries again, and reports the failure. */
	if (options->runtimes && options->expects_interpreter)
		walker_open(bpf->sampler, &bpf->walker);
	*result = take(source);
	return 0;
}
