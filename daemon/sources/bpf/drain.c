#include "daemon/sources/bpf/drain.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "daemon/sources/bpf/hook_frames.h"

#define CLEANUP_INTERVAL (SECOND / 2)
/* A CPU that comes online wakes the reader, unless the machine was suspended. */
#define HOTPLUG_CHECK_INTERVAL (SECOND / 2)
/* The reader is behind if a drain or a sweep takes this long, or if it finds the ring half full. */
#define MAX_LAG (10 * SECOND)
/* With `limits_lag`, the limit is lower, and budgets stay in force for a while afterwards. */
#define MAX_LIMITED_LAG SECOND
#define BUDGET_HOLD_TIME (30 * SECOND)
/* A new mapping causes no wake-up, so while files come and go quickly, a timer causes one. */
#define FAST_POLL_INTERVAL (3 * MILLISECOND)

/*
 * Budgets apply only while the reader is falling behind the ring. Until then an expensive process
 * delays no other, so its stacks are unwound in full. This runs for each sample, and so reads the
 * coarse clock, which is the cheapest.
 */
static void lag_check(struct bpf_source *bpf)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC_COARSE);
	bool limits_lag = bpf->options.limits_lag;
	bool is_behind =
		bpf->ring_was_half_full || now - (bpf->sweep_start ?: bpf->drain_start) >
						   (limits_lag ? MAX_LIMITED_LAG : MAX_LAG);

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

void drain_flush(struct bpf_source *bpf)
{
	consumer_flush(bpf);
	samples_release(bpf);
}

/* Whether this is the sample that a snapshot keeps of its thread. */
static bool snapshot_takes(struct bpf_source *bpf, const struct sample *sample)
{
	size_t done = intern_count(&bpf->snapshot_done);
	int32_t tid = sample->task.tid;
	uint32_t id;

	return intern_find(&bpf->snapshot_threads, &tid, sizeof(tid), &id) &&
	       intern_add(&bpf->snapshot_done, &tid, sizeof(tid)) == done;
}

/* Does what the mode adds to the parsing of a record. Returns false to leave the sample out. */
static bool sample_complete(struct bpf_source *bpf, struct parsed_sample *parsed,
			    enum record_origin origin)
{
	if (bpf->probes) {
		hook_frames_trim(bpf->kernel, &parsed->sample, false);
		return probes_weigh(bpf->probes, parsed);
	}
	if (origin == ORIGIN_TRIAL ||
	    (bpf->options.mode == CAPTURE_SNAPSHOT && !snapshot_takes(bpf, &parsed->sample))) {
		parsed->wait = (struct sample_wait){ .role = ROLE_TRIAL };
		parsed->sample.wait = &parsed->wait;
		return true;
	}
	parsed->user.is_locked = origin == ORIGIN_LOCKED;
	bpf->counts.samples += origin != ORIGIN_RING;
	return wait_samples_complete(&bpf->wait_samples, parsed);
}

void drain_sample(struct bpf_source *bpf, const struct span *record, enum record_origin origin)
{
	struct sample_ring *ring = sampler_ring(bpf->sampler);

	if (bpf->in_use == bpf->samples.count)
		array_append(&bpf->samples, new_object(struct parsed_sample));

	struct parsed_sample *parsed = bpf->samples.items[bpf->in_use];

	/* This also skips the short records whose only purpose is to wake the reader. */
	if (!sample_record_parse(&bpf->parser, record, parsed) ||
	    (bpf->options.mode != CAPTURE_EVENT && !sample_complete(bpf, parsed, origin)))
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
void drain_code(struct bpf_source *bpf, const struct span *record)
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
			drain_code(bpf, &record);
		else
			drain_sample(bpf, &record, ORIGIN_RING);
	}
	drain_flush(bpf);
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
	if (now - bpf->last_cleanup >= CLEANUP_INTERVAL) {
		live_processes_sweep(&bpf->processes, now);
		kernel_code_sweep(bpf->kernel, now);
		bpf->last_cleanup = now;
	}
}

uint64_t drain_rings(struct bpf_source *bpf)
{
	struct epoll_event ready[64];

	/* This makes the descriptor unreadable again. Every ring is read in any case. */
	for (int i = epoll_wait(bpf->source.fd, ready, ARRAY_SIZE(ready), 0); i-- > 0;) {
		if (ready[i].data.u32 == CPU_EVENTS_HOTPLUG)
			bpf->last_hotplug_check = 0;
	}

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
	if (bpf->options.mode == CAPTURE_WALL)
		waits_steer(bpf->waits, now);
	if (bpf->probes)
		probes_maintain(bpf->probes, now);
	return now;
}
