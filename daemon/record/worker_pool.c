#include "daemon/record/worker_pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/sources/stack_hints.h"

#define MAX_BATCH_SIZE 4096
/* A thread takes this many jobs at once. Fewer are not worth waking a thread for. */
#define CHUNK_SIZE 16
#define COSTLY_WALK_TIME (SECOND / 10)

struct job {
	const struct sample *sample;
	struct process *process; /* whose budget is charged; NULL if it has none */
	struct process_view view;
	enum unwind_status skip_reason; /* why the user stack is not unwound, or UNWIND_OK */
	struct recipe_evidence evidence;
	uint64_t cost, missed_address;
	bool is_done, is_whole;
};

struct worker {
	struct worker_pool *pool;
	unsigned int number;
	pthread_t thread;
	struct stack_walker walker;
};

struct worker_pool {
	struct worker_pool_config config;
	ARRAY(struct worker *) workers; /* the first is the main thread */
	sem_t wake, done;
	bool closing;

	struct walk_counts counts;
	uint64_t last_batch_end;
	ARRAY(struct job) batch;
	_Atomic size_t next_job;
	_Atomic bool has_costly_job;
};

/* Returns the time of the job's end. A usual job is so short that its start serves for that. */
static uint64_t job_do(struct worker *worker, struct job *job, bool only_reads)
{
	const struct worker_pool_config *config = &worker->pool->config;
	uint64_t start = monotonic_now();

	job->view.only_reads = only_reads;
	job->view.left_undone = false;
	job->view.started = start;
	job->view.cpu_limit = 0;

	struct walked_stack stack =
		stack_walk(&worker->walker, job->sample, &job->view, job->skip_reason);

	/* Only a walk that reads tables can find one missing, and such a walk is unusual. */
	while (job->view.was_unusual && frames_lack_tables(stack.frames, stack.depth)) {
		job->view.left_undone = only_reads;
		if (only_reads || !missing_tables_seek(config->tables, stack.frames, stack.depth))
			break;
		job->view.started = monotonic_now();
		stack = stack_walk(&worker->walker, job->sample, &job->view, job->skip_reason);
	}
	job->evidence = stack.evidence;
	job->missed_address = stack.missed_address;
	job->is_whole = stack.status == UNWIND_COMPLETE;
	job->is_done = !job->view.left_undone;
	if (job->is_done)
		config->deliver(config->context, worker->number, job->sample, &stack);

	/* A walk that only follows cached rules is slow only if the machine is, and is free. */
	if (!job->view.was_unusual)
		return start;

	uint64_t end = monotonic_now();

	job->cost += end - start;
	return end;
}

/*
 * After a costly job, all threads leave the rest of the batch to the main thread, which checks the
 * budget of each process before its next sample.
 */
static void chunks_do(struct worker *worker)
{
	struct worker_pool *pool = worker->pool;

	for (size_t next = 0; !pool->has_costly_job; next++) {
		if (next % CHUNK_SIZE == 0)
			next = atomic_fetch_add(&pool->next_job, CHUNK_SIZE);
		if (next >= pool->batch.count)
			return;

		struct job *job = &pool->batch.items[next];

		if (job->sample->wait)
			continue;
		job_do(worker, job, true);
		if (job->cost > COSTLY_WALK_TIME)
			pool->has_costly_job = true;
	}
}

static void *worker_main(void *context)
{
	struct worker *worker = context;

	prctl(PR_SET_NAME, "unspool-unwind");
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&worker->pool->wake));
		if (worker->pool->closing)
			return NULL;
		chunks_do(worker);
		sem_post(&worker->pool->done);
	}
}

static void batch_run_in_parallel(struct worker_pool *pool, size_t other_threads)
{
	pool->next_job = 0;
	pool->has_costly_job = false;
	for (size_t i = 0; i < other_threads; i++)
		sem_post(&pool->wake);
	chunks_do(pool->workers.items[0]);
	/* A thread that has not got a CPU yet is not worth waiting for: take its wake-up back. */
	while (other_threads && !sem_trywait(&pool->wake))
		other_threads--;
	while (other_threads--)
		TEMP_FAILURE_RETRY(sem_wait(&pool->done));
}

void worker_pool_run(struct worker_pool *pool)
{
	size_t threads = MIN(pool->workers.count, pool->batch.count / CHUNK_SIZE);
	uint64_t now = pool->last_batch_end;

	if (threads > 1) {
		batch_run_in_parallel(pool, threads - 1);
		now = monotonic_now();
	}
	array_for_each(job, &pool->batch) {
		struct process *process = job->process;

		/*
		 * A job delayed only one of the threads, unless it was costly and stopped them all.
		 */
		if (threads > 1 && job->cost <= COSTLY_WALK_TIME)
			job->cost /= threads;
		if (!job->is_done) {
			if (process &&
			    live_process_is_over_budget(pool->config.processes, process, now))
				job->skip_reason = UNWIND_OVER_BUDGET;
			now = job_do(pool->workers.items[0], job, false);
		}
		if (process)
			budget_charge(&process->budget, process->user, now, job->cost,
				      job->skip_reason == UNWIND_OK);
		if (job->view.interpreter && job->skip_reason == UNWIND_OK)
			runtime_tracker_check(pool->config.runtimes, &job->view, job->sample->time,
					      job->evidence);
		/* A walk finds only the first stack that it lacks, so another should come soon. */
		if (job->view.was_late ||
		    (job->missed_address && pool->config.stack_hints &&
		     stack_hints_add(pool->config.stack_hints, job->sample->task.tid,
				     job->missed_address)))
			runtime_tracker_hurry(pool->config.runtimes);
		pool->counts.all++;
		pool->counts.unusual +=
			!job->is_whole || job->view.runtime || (process && process->anonymous);
		process_view_release(&job->view);
	}
	pool->batch.count = 0;
	pool->last_batch_end = now;
}

struct walk_counts worker_pool_take_counts(struct worker_pool *pool)
{
	return take_replacing(pool->counts, (struct walk_counts){ 0 });
}

static void job_find_process(struct worker_pool *pool, struct job *job)
{
	const struct sample *sample = job->sample;
	struct live_processes *live = pool->config.processes;
	struct process *process = process_table_get(&live->table, sample->task.pid);

	job->process = process;
	process->user = sample->user->uid;
	if (sample->user->is_locked)
		job->skip_reason = UNWIND_MEMORY_LOCKED;
	else if (live_process_is_over_budget(live, process, pool->last_batch_end))
		job->skip_reason = UNWIND_OVER_BUDGET;
	else if (!live_process_refresh(live, process, sample->task.tid, sample->time))
		job->skip_reason = UNWIND_MAPPINGS_LOST;
	else
		job->view = process_view_take(&live->table, process);
}

bool worker_pool_add(struct worker_pool *pool, const struct sample *sample)
{
	struct job *job = array_extend(&pool->batch, 1);

	*job = (struct job){ sample, .skip_reason = UNWIND_OK };
	if (sample->user && pool->config.replayed)
		job->view = process_view_take(
			pool->config.replayed,
			process_table_get(pool->config.replayed, sample->task.pid));
	else if (sample->user)
		job_find_process(pool, job);
	/* A single thread walks each sample at once, while it is still in the CPU's cache. */
	if (pool->workers.count > 1 && pool->batch.count < MAX_BATCH_SIZE)
		return false;
	worker_pool_run(pool);
	return true;
}

static void worker_free(struct worker *worker)
{
	stack_walker_deinit(&worker->walker);
	free(worker);
}

int worker_pool_open(const struct worker_pool_config *config, struct worker_pool **result)
{
	struct worker_pool *pool = *result = new_object(struct worker_pool);

	pool->config = *config;
	sem_init(&pool->wake, 0, 0);
	sem_init(&pool->done, 0, 0);
	for (unsigned int number = 0; number < config->threads; number++) {
		struct worker *worker = new_object(struct worker);

		worker->pool = pool;
		worker->number = number;
		stack_walker_init(&worker->walker, &config->unwinding, config->max_stack);
		if (config->preallocates)
			unwinder_populate(worker->walker.unwinder);

		int error = number ? pthread_create(&worker->thread, NULL, worker_main, worker) : 0;

		if (error) {
			worker_free(worker);
			return error_set(error, "cannot start %u threads: %m; lower --threads",
					 config->threads);
		}
		array_append(&pool->workers, worker);
	}
	return 0;
}

void worker_pool_close(struct worker_pool *pool)
{
	if (!pool)
		return;
	pool->closing = true;
	for (size_t i = 1; i < pool->workers.count; i++)
		sem_post(&pool->wake);
	array_for_each(worker, &pool->workers) {
		if ((*worker)->number)
			pthread_join((*worker)->thread, NULL);
		worker_free(*worker);
	}
	free(pool->workers.items);
	free(pool->batch.items);
	free(pool);
}
