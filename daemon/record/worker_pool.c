#include "daemon/record/worker_pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/process/view.h"

/* Half of what a slow CPU sustains with 64 frames; docs/benchmarks.md has the rates. */
#define SAMPLES_PER_THREAD_SECOND 32000
#define MAX_BATCH_SIZE 4096
/* Threads take this many at once. Fewer are not worth waking one for. */
#define SHARE_SIZE 16
#define MAX_MARKERS 2
#define COSTLY_WALK_TIME (SECOND / 10)

struct job {
	struct span record;
	struct process_view view;
	enum unwind_status refusal; /* why its user stack is not unwound, or UNWIND_OK */
	struct process *payer;	    /* NULL if it has no user stack */
	uint64_t cost;
	bool is_done;
};

struct worker {
	struct worker_pool *all;
	unsigned int number;
	pthread_t thread;
	struct unwinder *unwinder;
	struct sample sample;
	struct frame *frames;
};

struct worker_pool {
	struct worker_pool_context context;
	size_t user_frame_capacity;
	ARRAY(struct worker *) workers; /* the first is the calling thread */
	sem_t wake, done;
	bool closing;

	uint64_t now; /* when the last batch ended */
	ARRAY(struct job) batch;
	_Atomic size_t next_job;
	_Atomic bool has_stalled;
};

static enum unwind_status user_stack_unwind(struct worker *worker, struct job *job,
					    struct frame *frames, size_t *depth)
{
	struct unwind_input input;

	*depth = 0;
	if (job->refusal != UNWIND_OK)
		return job->refusal;
	sample_unwind_input(&worker->sample, &input);
	input.find_region = process_find_region;
	input.is_code = process_is_code;
	input.read_code = process_read_code;
	input.has_time = process_has_time;
	input.context = &job->view;
	return unwind(worker->unwinder, &input, frames, worker->all->user_frame_capacity, depth);
}

/* @start is the present time, and so is the result. */
static uint64_t job_do(struct worker *worker, struct job *job, bool only_reads, uint64_t start)
{
	const struct worker_pool_context *context = &worker->all->context;
	struct sample *sample = &worker->sample;
	size_t user_depth;

	if (!sample_parse(sample, &job->record))
		return start;
	job->view.only_reads = only_reads;
	job->view.left_undone = false;
	job->view.started = start;
	job->view.cpu_limit = 0;

	size_t kernel_depth = sample_kernel_frames(sample, context->kernel, worker->frames);

	if (sample->record->kernel_stack_cut)
		worker->frames[kernel_depth++] =
			(struct frame){ KERNEL_STACK_MARKER, NULL, FRAME_NATIVE };
	if (sample->record->is_between_programs)
		worker->frames[kernel_depth++] =
			(struct frame){ NO_USER_STACK_MARKER, NULL, FRAME_NATIVE };

	enum unwind_status status =
		user_stack_unwind(worker, job, worker->frames + kernel_depth, &user_depth);

	if (status == UNWIND_COMPLETE && sample->record->kernel_stack_cut)
		status = UNWIND_KERNEL_STACK;

	struct unwound_sample unwound = { sample->record, status, worker->frames,
					  .depth = kernel_depth + user_depth };

	if (context->registers)
		register_stage_add(context->registers, sample, &unwound);
	else if (!job->view.left_undone)
		tally_add(context->tallies, worker->number, &unwound);

	uint64_t end = monotonic_now();

	/* If an ordinary walk takes long, that is the machine's doing. */
	if (job->view.was_unusual)
		job->cost += end - start;
	return end;
}

/* A costly sample ends the round, so that its process can be cut off before its next one. */
static void shares_do(struct worker *worker)
{
	struct worker_pool *all = worker->all;
	uint64_t now = monotonic_now();

	for (size_t next = 0; !all->has_stalled; next++) {
		if (next % SHARE_SIZE == 0)
			next = atomic_fetch_add(&all->next_job, SHARE_SIZE);
		if (next >= all->batch.count)
			return;

		struct job *job = &all->batch.items[next];

		now = job_do(worker, job, true, now);
		job->is_done = !job->view.left_undone;
		if (job->cost > COSTLY_WALK_TIME)
			all->has_stalled = true;
	}
}

static void semaphore_wait(sem_t *semaphore)
{
	while (sem_wait(semaphore) < 0)
		;
}

static void *worker_main(void *context)
{
	struct worker *worker = context;

	prctl(PR_SET_NAME, "unspool-unwind");
	for (semaphore_wait(&worker->all->wake); !worker->all->closing;
	     semaphore_wait(&worker->all->wake)) {
		shares_do(worker);
		sem_post(&worker->all->done);
	}
	return NULL;
}

static void batch_share_out(struct worker_pool *all, size_t helpers)
{
	all->next_job = 0;
	all->has_stalled = false;
	for (size_t i = 0; i < helpers; i++)
		sem_post(&all->wake);
	shares_do(all->workers.items[0]);
	/* A thread that has not yet got a CPU is not worth waiting for. */
	while (helpers && !sem_trywait(&all->wake))
		helpers--;
	while (helpers--)
		semaphore_wait(&all->done);
}

static void job_charge(struct job *job, uint64_t now)
{
	if (job->payer)
		budget_charge(&job->payer->budget, job->payer->user, now, job->cost,
			      job->refusal == UNWIND_OK);
}

uint64_t worker_pool_run(struct worker_pool *all)
{
	size_t threads = MIN(all->workers.count, all->batch.count / SHARE_SIZE);

	if (threads > 1)
		batch_share_out(all, threads - 1);

	uint64_t now = monotonic_now();

	array_for_each(job, &all->batch) {
		/* It held up one thread of several, unless it ended the round. */
		if (threads > 1 && job->cost <= COSTLY_WALK_TIME)
			job->cost /= threads;
		if (!job->is_done) {
			if (job->payer &&
			    live_process_is_over_budget(all->context.processes, job->payer, now))
				job->refusal = UNWIND_OVER_BUDGET;
			now = job_do(all->workers.items[0], job, false, now);
		}
		job_charge(job, now);
		process_view_release(&job->view);
	}
	all->batch.count = 0;
	return all->now = now;
}

bool worker_pool_add(struct worker_pool *all, const struct span *bytes)
{
	const struct sample_record *record = (const struct sample_record *)bytes->data;
	struct live_processes *live = all->context.processes;
	struct job *job = array_extend(&all->batch, 1);

	*job = (struct job){ *bytes, .refusal = UNWIND_COMPLETE };
	if (record->abi != ABI_NONE) {
		struct process *process = job->payer =
			process_table_get(&live->table, (pid_t)record->pid);

		process->user = record->user;
		job->refusal = UNWIND_OVER_BUDGET;
		if (!live_process_is_over_budget(live, process, all->now)) {
			bool is_known = live_process_refresh(live, process, (pid_t)record->tid,
							     record->time);

			job->view = process_view_take(&live->table, is_known ? process : NULL);
			job->refusal = is_known ? UNWIND_OK : UNWIND_MAPPINGS_LOST;
		}
	}
	/* Alone, we unwind a record while it is in the cache. */
	return all->batch.count >= (all->workers.count > 1 ? MAX_BATCH_SIZE : 1);
}

static unsigned int thread_count_choose(const struct worker_pool_context *context)
{
	uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t needed = 1 + capture_rate(context->options) * cpus / SAMPLES_PER_THREAD_SECOND;

	if (context->registers)
		return 1;
	return context->options->threads ?: MIN(MIN(needed, cpus), MAX_THREADS);
}

static void worker_free(struct worker *worker)
{
	unwinder_free(worker->unwinder);
	free(worker->sample.segments.items);
	free(worker->frames);
	free(worker);
}

int worker_pool_open(const struct worker_pool_context *context, struct worker_pool **result)
{
	struct worker_pool *all = *result = new_object(struct worker_pool);
	unsigned int count = thread_count_choose(context);

	all->context = *context;
	all->user_frame_capacity = unwind_frame_capacity(context->options->max_stack);
	sem_init(&all->wake, 0, 0);
	sem_init(&all->done, 0, 0);
	for (unsigned int number = 0; number < count; number++) {
		struct worker *worker = new_object(struct worker);

		*worker = (struct worker){
			all, number,
			.unwinder = allocated(unwinder_new(&context->options->unwinding)),
			.frames = new_array(struct frame, MAX_KERNEL_FRAMES + MAX_MARKERS +
								  all->user_frame_capacity)
		};

		if (context->options->is_always_on)
			unwinder_populate(worker->unwinder);

		int error = number ? pthread_create(&worker->thread, NULL, worker_main, worker) : 0;

		if (error) {
			worker_free(worker);
			return error_set(error, "cannot start %u threads: %m; lower --threads",
					 count);
		}
		array_append(&all->workers, worker);
	}
	return 0;
}

void worker_pool_close(struct worker_pool *all)
{
	if (!all)
		return;
	all->closing = true;
	for (size_t i = 1; i < all->workers.count; i++)
		sem_post(&all->wake);
	array_for_each(worker, &all->workers) {
		if ((*worker)->number)
			pthread_join((*worker)->thread, NULL);
		worker_free(*worker);
	}
	free(all->workers.items);
	free(all->batch.items);
	free(all);
}
