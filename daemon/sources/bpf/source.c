#include "daemon/sources/bpf/source.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/base/error.h"
#include "daemon/os/cgroup.h"
#include "daemon/sources/bpf/drain.h"
#include "daemon/sources/bpf/sweep.h"
#include "daemon/sources/targets.h"

#define MAX_IDLE_FILE_TIME (5 * SECOND)

static void bpf_source_start(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	kernel_types_keep(false);
	cpu_events_enable(bpf->events, true);
	if (bpf->options.mode == CAPTURE_WALL) {
		waits_begin(bpf->waits);
		bpf->needs_trial = bpf->options.runtimes && bpf->options.scope != SCOPE_COMMAND;
	}
	if (bpf->probes)
		probes_enable(bpf->probes, true);
}

static void bpf_source_stop(struct source *source)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	if (bpf->options.mode == CAPTURE_WALL)
		bpf->waits_ended = waits_end(bpf->waits);
	cpu_events_enable(bpf->events, false);
	if (bpf->probes)
		probes_enable(bpf->probes, false);
}

static int bpf_source_drain(struct source *source, struct sample_consumer *consumer)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	bpf->consumer = consumer;
	if (take_replacing(bpf->needs_trial, false))
		sweep_trial(bpf);
	if (bpf->waits_ended)
		sweep_waits(bpf, take_replacing(bpf->waits_ended, 0));
	drain_rings(bpf);
	return 0;
}

static void bpf_source_sweep(struct source *source, struct sample_consumer *consumer,
			     uint64_t until)
{
	struct bpf_source *bpf = (struct bpf_source *)source;

	bpf->consumer = consumer;
	if (bpf->options.mode == CAPTURE_WALL)
		sweep_waits(bpf, until);
	else if (bpf->options.mode == CAPTURE_SNAPSHOT)
		sweep_snapshot(bpf);
}

/* The other modes adjust themselves at each drain. */
static bool bpf_source_is_quiet(const struct source *source)
{
	const struct bpf_source *bpf = (const struct bpf_source *)source;

	return bpf->options.mode == CAPTURE_EVENT && !bpf->options.reads_registers &&
	       bpf->queue.next == bpf->queue.events.count && !cpu_events_have_reports(bpf->events);
}

static struct capture_counts bpf_source_count(const struct source *source)
{
	const struct bpf_source *bpf = (const struct bpf_source *)source;
	struct capture_counts counts = bpf->counts;

	sampler_count(bpf->sampler, &counts);
	counts.samples += bpf->counts.samples;
	if (bpf->waits)
		counts.longest_period = waits_longest_period(bpf->waits);
	if (bpf->probes)
		probes_count(bpf->probes, &counts);
	return counts;
}

static int bpf_source_set_recipe(struct source *source, pid_t pid, const struct recipe *recipe)
{
	struct bpf_source *bpf = (struct bpf_source *)source;
	int r = walker_load(bpf->sampler, 1u << recipe->tag, &bpf->walker);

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
	probes_close(bpf->probes);
	waits_close(bpf->waits);
	walker_close(bpf->walker);
	sampler_close(bpf->sampler);
	fd_drop(&source->fd);
	fd_drop(&bpf->timer);
	event_queue_deinit(&bpf->queue);
	live_processes_deinit(&bpf->processes);
	kernel_code_free(bpf->kernel);
	wait_samples_deinit(&bpf->wait_samples);
	intern_deinit(&bpf->snapshot_threads);
	intern_deinit(&bpf->snapshot_done);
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
	.sweep = bpf_source_sweep,
	.is_quiet = bpf_source_is_quiet,
	.count = bpf_source_count,
	.set_recipe = bpf_source_set_recipe,
};

static void types_set(struct bpf_source *bpf)
{
	const struct capture_options *options = &bpf->options;
	struct source *source = &bpf->source;

	memcpy(bpf->types, wall_types, sizeof(wall_types));
	source->type_count = capture_has_waits(options) ? WALL_VALUE_COUNT : SAMPLE_WEIGHT + 1;
	if (options->probe)
		source->type_count = probe_types(options->probe, bpf->types);
	else if (!event_is_clock(&options->event))
		bpf->types[SAMPLE_WEIGHT] = (struct sample_type){ options->event.name, "count" };
	source->period_type = SAMPLE_WEIGHT;
	source->default_type = source->type_count - 1;
}

static struct bpf_source *bpf_source_new(const struct capture_options *options)
{
	struct bpf_source *bpf = new_object(struct bpf_source);

	bpf->options = *options;
	bpf->timer = -1;
	live_processes_init(&bpf->processes);
	bpf->processes.images.max_idle_time = options->closes_idle_files ? MAX_IDLE_FILE_TIME : 0;
	bpf->source = (struct source){
		.ops = &bpf_source_ops,
		.fd = -1,
		.processes = &bpf->processes,
		.types = bpf->types,
		.period = capture_period(options) ?: 1,
		.max_stack = options->max_stack,
		.rate = capture_rate(options),
		.reads_interpreters = options->runtimes,
		.registers = options->reads_registers ? &bpf->options.registers : NULL,
	};
	types_set(bpf);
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
	kernel_types_keep(bpf->options.runtimes || bpf->options.mode != CAPTURE_EVENT);

	int r = sampler_open(&bpf->options, &bpf->sampler);

	if (r < 0)
		return r;
	bpf->source.stack_hints = sampler_group(bpf->sampler)->variables->stack_hints;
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

static int hooks_open(struct bpf_source *bpf)
{
	const struct capture_options *options = &bpf->options;

	if (options->probe)
		return probes_open(bpf->sampler, options, &bpf->processes, &bpf->probes);
	if (!capture_has_waits(options))
		return 0;
	wait_samples_init(&bpf->wait_samples, bpf->kernel, options->kernel_frames);
	return waits_open(bpf->sampler, options, &bpf->waits);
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
	r = hooks_open(bpf);
	if (r < 0)
		return r;
	r = options->reads_registers ? registers_start(bpf) : 0;
	if (r < 0)
		return r;
	/* If this fails, the first interpreter tries again, and reports the failure. */
	if (options->runtimes)
		walker_load(bpf->sampler, options->expected_interpreters, &bpf->walker);
	*result = take(source);
	return 0;
}
