/*
 * Unwinds samples and tallies them, on one thread or several.
 *
 * Samples gather in a batch, each with a view of its process. To run it, all threads take samples
 * from it in turn, and change nothing that they share. A sample that needs a change, such as the
 * first in some file, is left for the calling thread to do afterwards. Between runs the other
 * threads sleep, so the rest of the program needs no locks, and may fork.
 */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/record/register_stage.h"
#include "daemon/sources/options.h"

struct worker_pool;

/* All is borrowed. With @registers, samples go there and not to @tallies, in their order. */
struct worker_pool_context {
	const struct capture_options *options;
	struct live_processes *processes;
	const struct kernel_code *kernel;
	const struct tally_list *tallies;
	struct register_stage *registers;
};

int worker_pool_open(const struct worker_pool_context *context, struct worker_pool **result);
void worker_pool_close(struct worker_pool *all);

/*
 * Takes a record from the ring, with the process table as it was at its time. Returns whether the
 * batch is full, and must be run. The bytes must stay until it is.
 */
bool worker_pool_add(struct worker_pool *all, const struct span *bytes);

/* Returns the time at which it ended. */
uint64_t worker_pool_run(struct worker_pool *all);
