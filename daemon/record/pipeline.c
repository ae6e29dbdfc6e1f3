#include "daemon/record/pipeline.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/base/log.h"
#include "daemon/os/cgroup.h"
#include "daemon/record/tally_profile.h"
#include "daemon/record/worker_pool.h"
#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/sampler.h"
#include "daemon/sources/perf_event/cpu_events.h"
#include "daemon/sources/targets.h"

#define SWEEP_INTERVAL (SECOND / 2)
/* If one round takes this long, or finds the ring half full, we are behind. */
#define MAX_LAG (10 * SECOND)
#define MAX_PROMPT_LAG SECOND
#define PROMPT_RATIONING_TIME (30 * SECOND)
/* A mapping wakes nobody, so while files come and go quickly, we look this often. */
#define RESTLESS_TICK (3 * MILLISECOND)
/* An open file keeps its file system from being unmounted. */
#define MAX_IDLE_FILE_TIME (5 * SECOND)

struct pipeline {
	struct capture_options options;
	struct cpu_events *events;
	struct sampler *sampler;
	int epoll, timer;
	struct capture_counts counts;

	struct event_queue queue;
	struct live_processes processes;
	struct kernel_code *kernel;
	uint64_t last_sweep, last_hotplug_check;
	uint64_t round_start, rations_until; /* CLOCK_MONOTONIC */
	bool ring_was_crowded;

	struct worker_pool *workers;
	struct register_stage *registers; /* NULL unless they are asked for */
	struct tally_list tallies;
};

static int target_add(void *sampler, pid_t id)
{
	return sampler_add_target(sampler, id);
}

static int targets_add(struct pipeline *pipeline, int cgroup)
{
	const struct capture_options *options = &pipeline->options;
	int r = targets_watch(options, &pipeline->processes, target_add, pipeline->sampler);

	if (options->scope == SCOPE_COMMAND)
		return sampler_follow_command(pipeline->sampler, options->ids.items[0]);
	return options->scope == SCOPE_CGROUP ? sampler_set_cgroup(pipeline->sampler, cgroup) : r;
}

static int capture_open(struct pipeline *pipeline)
{
	const struct capture_options *options = &pipeline->options;
	struct epoll_event readable = { .events = EPOLLIN | EPOLLET };
	scoped_fd cgroup = options->cgroup ? cgroup_open(options->cgroup) : -1;

	if (options->cgroup && cgroup < 0)
		return cgroup;

	int r = cpu_events_open(options, &pipeline->events)
			?: sampler_open(options, &pipeline->sampler);

	if (r < 0)
		return r;
	pipeline->kernel = kernel_code_new(pipeline->sampler);
	pipeline->epoll = epoll_create1(EPOLL_CLOEXEC);
	pipeline->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (pipeline->epoll < 0 || pipeline->timer < 0 ||
	    epoll_ctl(pipeline->epoll, EPOLL_CTL_ADD, pipeline->timer, &readable) < 0 ||
	    epoll_ctl(pipeline->epoll, EPOLL_CTL_ADD, sampler_ring_fd(pipeline->sampler),
		      &readable) < 0)
		return error_set(errno, "cannot wait for samples: %m; raise `ulimit -n`");

	/* Events flow before /proc is read, so that no change falls between the two. */
	return cpu_events_attach(pipeline->events, sampler_program_fd(pipeline->sampler),
				 pipeline->epoll)
		       ?: targets_add(pipeline, cgroup);
}

static struct symbolize_options kernel_naming(struct pipeline *pipeline,
					      struct symbolize_options naming)
{
	naming.kernel_name = kernel_code_name;
	naming.kernel_text = kernel_code_text;
	naming.context = pipeline->kernel;
	return naming;
}

static int registers_open(struct pipeline *pipeline)
{
	const struct capture_options *options = &pipeline->options;
	struct stage_context context = {
		.options = options,
		.sampler = pipeline->sampler,
		.tallies = &pipeline->tallies,
		.kernel = kernel_code_image(pipeline->kernel),
		.naming = kernel_naming(pipeline, (struct symbolize_options){ .offline = true }),
		.epoll = pipeline->epoll,
	};

	if (!options->register_labels && !options->sample_lines)
		return 0;
	return register_stage_open(&context, &pipeline->registers);
}

int pipeline_open(const struct capture_options *options, struct pipeline **result)
{
	scoped(pipeline_drop) struct pipeline *pipeline = new_object(struct pipeline);

	pipeline->options = *options;
	pipeline->epoll = pipeline->timer = -1;
	live_processes_init(&pipeline->processes);
	pipeline->processes.images.max_idle_time = options->is_always_on ? MAX_IDLE_FILE_TIME : 0;
	pipeline->tallies.cgroup_root = cgroup_root_open();

	int r = capture_open(pipeline) ?: registers_open(pipeline);
	struct worker_pool_context context = { &pipeline->options, &pipeline->processes,
					       pipeline->kernel, &pipeline->tallies,
					       pipeline->registers };

	r = r ?: worker_pool_open(&context, &pipeline->workers);
	if (r < 0)
		return r;
	*result = take(pipeline);
	return 0;
}

void pipeline_close(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	cpu_events_close(pipeline->events);
	worker_pool_close(pipeline->workers);
	pipeline->tallies.open.count = 0; /* they may be gone */
	register_stage_close(pipeline->registers);
	sampler_close(pipeline->sampler);
	fd_drop(&pipeline->epoll);
	fd_drop(&pipeline->timer);
	fd_drop(&pipeline->tallies.cgroup_root);
	event_queue_deinit(&pipeline->queue);
	live_processes_deinit(&pipeline->processes);
	kernel_code_free(pipeline->kernel);
	free(pipeline->tallies.open.items);
	free(pipeline);
}

int pipeline_fd(const struct pipeline *pipeline)
{
	return pipeline->epoll;
}

/* While we keep up, nobody is the worse for what a process costs, and its stacks stay whole. */
static void lag_check(struct pipeline *pipeline, uint64_t now)
{
	bool stays_prompt = pipeline->options.is_always_on;
	bool is_behind = pipeline->ring_was_crowded ||
			 now - pipeline->round_start > (stays_prompt ? MAX_PROMPT_LAG : MAX_LAG);

	if (is_behind && stays_prompt)
		pipeline->rations_until = now + PROMPT_RATIONING_TIME;
	pipeline->processes.enforces_budgets = is_behind || now < pipeline->rations_until;
}

static void events_apply(struct pipeline *pipeline, uint64_t until)
{
	const struct process_event *event;

	while ((event = event_queue_take(&pipeline->queue, until))) {
		process_table_apply(&pipeline->processes.table, event);
		if (live_processes_is_watched(&pipeline->processes, event->pid))
			lag_check(pipeline, monotonic_now());
	}
}

static void batch_finish(void *context)
{
	struct pipeline *pipeline = context;

	worker_pool_run(pipeline->workers);
}

static void samples_take(struct pipeline *pipeline, struct sample_ring *ring, uint64_t end)
{
	struct span bytes;

	pipeline->round_start = monotonic_now();
	pipeline->ring_was_crowded = end - ring->next > ring->size / 2;
	lag_check(pipeline, pipeline->round_start);
	while (sample_ring_take(ring, end, &bytes)) {
		const struct sample_record *record = (const struct sample_record *)bytes.data;

		if (is_kernel_name(&bytes)) {
			kernel_code_learn(pipeline->kernel, &bytes, batch_finish, pipeline);
			continue;
		}
		if (bytes.size < sizeof(*record)) /* it only woke us */
			continue;
		events_apply(pipeline, record->time);
		if (worker_pool_add(pipeline->workers, &bytes) ||
		    sample_ring_held(ring) > ring->size / 8) {
			lag_check(pipeline, worker_pool_run(pipeline->workers));
			sample_ring_release(ring);
		}
	}
	worker_pool_run(pipeline->workers);
	sample_ring_release(ring);
}

void pipeline_add_tally(struct pipeline *pipeline, struct tally *tally)
{
	array_append(&pipeline->tallies.open, tally);
}

void pipeline_remove_tally(struct pipeline *pipeline, const struct tally *tally)
{
	array_for_each(open, &pipeline->tallies.open) {
		if (*open == tally)
			*open = pipeline->tallies.open.items[--pipeline->tallies.open.count];
	}
}

void pipeline_drain(struct pipeline *pipeline)
{
	struct sample_ring *ring = sampler_ring(pipeline->sampler);
	struct epoll_event ready[64];

	/* Only to lower the descriptor's flag: we read every source anyway. */
	epoll_wait(pipeline->epoll, ready, ARRAY_SIZE(ready), 0);

	if (pipeline->registers)
		register_stage_begin(pipeline->registers);

	/* In this order, every event that precedes one of these samples is in the queue. */
	uint64_t now = event_clock_now(), end = sample_ring_end(ring);

	if (now - pipeline->last_hotplug_check >= PIPELINE_TICK) {
		cpu_events_follow_hotplug(pipeline->events, &pipeline->queue, &pipeline->counts);
		pipeline->last_hotplug_check = now;
	}
	cpu_events_read(pipeline->events, &pipeline->queue, &pipeline->counts);
	samples_take(pipeline, ring, end);
	if (pipeline->registers)
		register_stage_end(pipeline->registers, monotonic_now());
	/* Later events wait, as samples that are older than they are may yet arrive. */
	events_apply(pipeline, now);
	live_processes_recover(&pipeline->processes);
	if (live_processes_need_fast_polling(&pipeline->processes, now))
		timerfd_settime(pipeline->timer, 0,
				&(struct itimerspec){ .it_value.tv_nsec = RESTLESS_TICK }, NULL);

	if (now - pipeline->last_sweep >= SWEEP_INTERVAL) {
		live_processes_sweep(&pipeline->processes, now);
		kernel_code_sweep(pipeline->kernel, now);
		pipeline->last_sweep = now;
	}
}

void pipeline_start(struct pipeline *pipeline)
{
	cpu_events_enable(pipeline->events, true);
}

void pipeline_stop(struct pipeline *pipeline)
{
	cpu_events_enable(pipeline->events, false);
	pipeline_drain(pipeline);
	if (pipeline->registers)
		register_stage_flush(pipeline->registers);
}

struct register_stage *pipeline_registers(const struct pipeline *pipeline)
{
	return pipeline->registers;
}

struct capture_counts pipeline_counts(const struct pipeline *pipeline)
{
	struct capture_counts counts = pipeline->counts;

	sampler_count(pipeline->sampler, &counts);
	return counts;
}

static void drain_again(void *pipeline)
{
	pipeline_drain(pipeline);
}

size_t pipeline_count_running(struct pipeline *pipeline)
{
	return targets_count_running(&pipeline->processes, drain_again, pipeline);
}

static struct value_type value_type_add(struct profile *profile, const char *type, const char *unit)
{
	return (struct value_type){ profile_add_string(profile, type),
				    profile_add_string(profile, unit) };
}

static struct account account_of(const struct window *window)
{
	const struct capture_counts *counts = &window->counts;

	return (struct account){
		.has_samples = true,
		.taken = counts->samples + counts->skipped,
		.written = tally_totals(&window->tally).samples,
		.lost = { [ACCOUNT_RING_FULL] = counts->ring_full,
			  [ACCOUNT_SKIPPED] = counts->skipped },
		.throttles = counts->throttles,
		.mapping_records_lost = counts->mapping_records_lost,
		.tasks_missed = counts->tasks_missed,
	};
}

struct profile *pipeline_window_profile(struct pipeline *pipeline, const struct window *window,
					struct symbolize_options naming)
{
	const struct capture_options *options = &pipeline->options;
	struct profile *profile = profile_new();
	bool is_clock = event_is_clock(&options->event);

	profile->period_type = is_clock ? value_type_add(profile, "cpu", "nanoseconds")
					: value_type_add(profile, options->event.name, "count");
	profile->period = (int64_t)(capture_period(options) ?: 1);
	array_append(&profile->sample_types, value_type_add(profile, "samples", "count"));
	array_append(&profile->sample_types, profile->period_type);
	profile->time = (int64_t)window->date;
	profile->duration = (int64_t)window->duration;
	profile->account = account_of(window);
	naming = kernel_naming(pipeline, naming);
	profile_add_tally(profile, &window->tally, &naming);
	return profile;
}
