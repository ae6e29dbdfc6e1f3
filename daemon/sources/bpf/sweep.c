#include "daemon/sources/bpf/sweep.h"

#include <sys/param.h>

#include "daemon/sources/bpf/drain.h"
#include "daemon/sources/bpf/remote_capture.h"

/* The copies are checked and unwound, and the ring is read, when they reach either of these. */
#define MAX_BATCH_BYTES (16 << 20)
#define MAX_BATCH_TIME (50 * MILLISECOND)
#define MAX_REQUEST_THREADS 256
/* In this time, a thread that has just come back to a CPU sends its record. */
#define RESUMPTION_MICROSECONDS 1000
/* A snapshot leaves out a thread that neither waits long enough nor is hit by the clock. */
#define MAX_SNAPSHOT_TIME (2 * SECOND)
/* In this time, the clock hits each running thread for a trial. */
#define TRIAL_MICROSECONDS 5000

struct thread_list {
	struct bytes output; /* of a sweep */
	ARRAY(struct swept_thread *) threads;
};

/* A thread whose record is ready. It is at `offset` in the copies, if its memory was read. */
struct copied_thread {
	struct swept_thread *thread;
	size_t offset, size;
	bool is_locked;
};

struct batch {
	struct bytes copies;
	ARRAY(struct copied_thread) threads;
};

static struct sample_record *record_of(struct swept_thread *thread)
{
	return (struct sample_record *)(thread + 1);
}

/* The list is in the order of processes, and then of threads. */
static int thread_compare(const void *left, const void *right)
{
	const struct swept_thread *a = *(struct swept_thread *const *)left;
	const struct swept_thread *b = *(struct swept_thread *const *)right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static struct thread_list thread_list_read(struct bpf_source *bpf, enum sweep_mode mode)
{
	struct thread_list list = { .output = waits_sweep(bpf->waits, mode) };

	for (size_t at = 0; at + sizeof(struct swept_thread) <= list.output.count;) {
		struct swept_thread *thread = (void *)(list.output.items + at);

		at += sizeof(*thread) + thread->record_size;
		if (at <= list.output.count)
			array_append(&list.threads, thread);
	}
	array_sort(&list.threads, thread_compare);
	return list;
}

static void thread_list_deinit(struct thread_list *list)
{
	free(list->output.items);
	free(list->threads.items);
}

static bool has_not_run(const struct thread_list *later, const struct swept_thread *thread)
{
	struct swept_thread *const *found =
		later->threads.count ? bsearch(&thread, later->threads.items, later->threads.count,
					       sizeof(struct swept_thread *), thread_compare)
				     : NULL;

	return found && !(*found)->is_on_cpu && (*found)->switches == thread->switches;
}

/* Yields the code in the copies from @at on, and gives their samples to the @threads in turn. */
static void copies_assign(struct bpf_source *bpf, struct batch *batch, size_t at,
			  struct swept_thread **threads)
{
	while (at < batch->copies.count) {
		const struct remote_header *header = (const void *)(batch->copies.items + at);

		at += sizeof(*header);
		if (header->is_code)
			drain_code(bpf, &(struct span){ batch->copies.items + at,
							.size = header->size });
		else
			array_append(
				&batch->threads,
				(struct copied_thread){ *threads++, at, .size = header->size });
		at += roundup(header->size, sizeof(uint64_t));
	}
}

/* Adds at least the first of the @threads to @batch, and returns how many it has added. */
static size_t batch_add(struct bpf_source *bpf, struct batch *batch, struct swept_thread **threads,
			size_t count)
{
	const struct sample_record *first = record_of(threads[0]);
	struct remote_process process = { (pid_t)first->pid, first->user,
					  .max_stack =
						  sampler_group(bpf->sampler)->config.max_stack };
	struct span records[MAX_REQUEST_THREADS];
	size_t wanted = 0, start = batch->copies.count, done = 0;

	for (; wanted < MIN(count, MAX_REQUEST_THREADS) && threads[wanted]->pid == first->pid &&
	       record_of(threads[wanted])->abi != ABI_NONE;
	     wanted++)
		records[wanted] = (struct span){ (const uint8_t *)record_of(threads[wanted]),
						 .size = threads[wanted]->record_size };

	struct process *known =
		wanted ? process_table_get(&bpf->processes.table, process.pid) : NULL;
	uint64_t began = monotonic_now();
	bool is_read = known && !live_process_is_over_budget(&bpf->processes, known, began);

	if (is_read) {
		/* If the mappings must be read again, that has to end before the samples' time. */
		live_process_refresh(&bpf->processes, known, (pid_t)first->tid, first->time);
		process.has_recipe = walker_find_recipe(bpf->walker, process.pid, &process.recipe);
		began = monotonic_now();
		done = remote_capture(&process, records, wanted, &batch->copies);

		uint64_t ended = monotonic_now();

		budget_charge(&known->budget, process.user, ended, ended - began, 0);
	}
	copies_assign(bpf, batch, start, threads);
	if (done)
		return done;
	for (; done < MAX(wanted, 1); done++)
		array_append(&batch->threads,
			     (struct copied_thread){ threads[done], .is_locked = is_read });
	return done;
}

/*
 * The samples get a time between the two lists, up to which the events of their processes have been
 * applied. Returns whether any thread had run.
 */
static bool batch_yield(struct bpf_source *bpf, struct batch *batch, bool is_trial)
{
	uint64_t time = drain_rings(bpf);
	scoped(thread_list_deinit) struct thread_list later = thread_list_read(bpf, SWEEP_CHECK);
	bool any_ran = false;

	array_for_each(copied, &batch->threads) {
		struct sample_record *record =
			copied->size ? (void *)(batch->copies.items + copied->offset)
				     : record_of(copied->thread);

		if (!has_not_run(&later, copied->thread)) {
			any_ran = true;
			continue;
		}
		record->time = time;
		drain_sample(bpf,
			     &(struct span){ (const uint8_t *)record,
					     .size = copied->size ?: copied->thread->record_size },
			     is_trial		 ? ORIGIN_TRIAL
			     : copied->is_locked ? ORIGIN_LOCKED
						 : ORIGIN_SWEEP);
	}
	drain_flush(bpf);
	batch->copies.count = batch->threads.count = 0;
	return any_ran;
}

/* Yields the samples of those threads in @list that have a record. Returns whether any ran. */
static bool threads_yield(struct bpf_source *bpf, struct thread_list *list, bool is_trial)
{
	scoped_free ARRAY(struct swept_thread *) waiting = { 0 };
	struct batch batch = { 0 };
	bool any_ran = false;

	array_for_each(thread, &list->threads) {
		any_ran |= (*thread)->is_on_cpu;
		if ((*thread)->record_size)
			array_append(&waiting, *thread);
	}
	/* The processes must be known as they were at the sweep, for their recipes and code. */
	bpf->sweep_start = clock_now(CLOCK_MONOTONIC_COARSE);
	if (waiting.count)
		drain_rings(bpf);
	for (size_t next = 0; next < waiting.count;) {
		uint64_t deadline = monotonic_now() + MAX_BATCH_TIME;

		do
			next += batch_add(bpf, &batch, waiting.items + next, waiting.count - next);
		while (next < waiting.count && batch.copies.count < MAX_BATCH_BYTES &&
		       monotonic_now() < deadline);
		any_ran |= batch_yield(bpf, &batch, is_trial);
	}
	bpf->sweep_start = 0;
	free(batch.copies.items);
	free(batch.threads.items);
	return any_ran;
}

/* A sweep's record has this as its first section. */
static const struct wait_record *wait_of(struct swept_thread *thread)
{
	const struct sample_record *record = record_of(thread);
	const uint64_t *frames = (const void *)(record + 1);

	return (const void *)((const struct section_header *)(frames + record->kernel_frame_count) +
			      1);
}

void sweep_waits(struct bpf_source *bpf, uint64_t until)
{
	scoped(thread_list_deinit) struct thread_list list = thread_list_read(bpf, SWEEP_RECORD);

	array_for_each(thread, &list.threads) {
		if ((*thread)->record_size &&
		    (!wait_of(*thread)->start || wait_of(*thread)->start >= until))
			(*thread)->record_size = 0;
	}
	wait_samples_begin_sweep(&bpf->wait_samples, until);
	if (threads_yield(bpf, &list, false))
		usleep(RESUMPTION_MICROSECONDS);
	drain_rings(bpf);
}

void sweep_trial(struct bpf_source *bpf)
{
	scoped(thread_list_deinit) struct thread_list list = thread_list_read(bpf, SWEEP_RECORD);

	threads_yield(bpf, &list, true);
}

/* Leaves a record only to the threads that the snapshot still lacks, and returns their number. */
static size_t snapshot_narrow(struct bpf_source *bpf, struct thread_list *list)
{
	size_t lacking = 0;
	uint32_t id;

	array_for_each(thread, &list->threads) {
		const uint32_t *tid = &(*thread)->tid;

		if (intern_find(&bpf->snapshot_threads, tid, sizeof(*tid), &id) &&
		    !intern_find(&bpf->snapshot_done, tid, sizeof(*tid), &id))
			lacking++;
		else
			(*thread)->record_size = 0;
	}
	return lacking;
}

void sweep_snapshot(struct bpf_source *bpf)
{
	if (bpf->options.runtimes) {
		sweep_trial(bpf);
		usleep(TRIAL_MICROSECONDS);
		drain_rings(bpf);
	}
	for (uint64_t deadline = 0; !deadline || monotonic_now() < deadline;) {
		scoped(thread_list_deinit) struct thread_list list =
			thread_list_read(bpf, SWEEP_RECORD);

		for (size_t i = 0; !deadline && i < list.threads.count; i++)
			intern_add(&bpf->snapshot_threads, &list.threads.items[i]->tid,
				   sizeof(uint32_t));
		bpf->counts.threads_missed = snapshot_narrow(bpf, &list);
		if (!bpf->counts.threads_missed)
			return;
		if (threads_yield(bpf, &list, false))
			usleep(RESUMPTION_MICROSECONDS);
		drain_rings(bpf);
		deadline = deadline ?: monotonic_now() + MAX_SNAPSHOT_TIME;
	}
}
