/*
 * Walks the stacks of samples, on one thread or several.
 *
 * Samples gather in a batch, each with a view of its process. To run the batch, all threads take
 * chunks of it in turn, and change nothing that they share. A sample whose walk needs such a
 * change, like the first one in some file, is left for the main thread to do afterwards. Between
 * batches the other threads sleep, so the rest of the program needs no locks, and may fork.
 */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/record/missing_tables.h"
#include "daemon/record/stack_walk.h"

struct worker_pool;

struct worker_pool_config {
	unsigned int threads; /* with the main thread, which is worker 0 */
	struct unwind_policy unwinding;
	size_t max_stack;
	bool preallocates;		/* see struct pipeline_options */
	struct process_table *replayed; /* takes the place of `processes` for a file */
	struct live_processes *processes;
	struct runtime_tracker *runtimes;
	struct missing_tables *tables;
	struct stack_hints *stack_hints; /* may be NULL */

	/* Receives each sample once, on the thread that walked it. One thread keeps their order. */
	void (*deliver)(void *context, unsigned int worker, const struct sample *sample,
			const struct walked_stack *stack);
	void *context;
};

/* On failure, the caller must still close *@result. */
int worker_pool_open(const struct worker_pool_config *config, struct worker_pool **result);
void worker_pool_close(struct worker_pool *pool);

/*
 * Adds @sample to the batch, and runs the batch if it is then full. Returns whether it did. The
 * sample must stay valid until the batch has run.
 */
bool worker_pool_add(struct worker_pool *pool, const struct sample *sample);
void worker_pool_run(struct worker_pool *pool);

/* An unusual walk is cut short, or is of a process that has an interpreter or generated code. */
struct walk_counts {
	uint64_t all, unusual;
};

/* Counts the walks since the last call. */
struct walk_counts worker_pool_take_counts(struct worker_pool *pool);
