/*
 * Unwinds samples and tallies them, on one thread or several.
 *
 * Samples gather in a batch, each with a view of its process. To run it, all threads take samples
 * from it in turn, and change nothing that they share. A sample that needs a change, such as the
 * first in some file, is left for the calling thread to do afterwards. Between runs the other
 * threads sleep, so the rest of the program needs no locks, and may fork.
 */
#pragma once

#include "daemon/sources/options.h"
#include "daemon/process/process_table.h"
#include "daemon/record/register_stage.h"

struct unwinders;

/* All is borrowed. With @registers, samples go there and not to @tallies, in their order. */
struct unwinders_context {
	const struct capture_options *options;
	struct process_table *processes;
	const struct kernel_code *kernel;
	const struct tally_list *tallies;
	struct register_stage *registers;
};

/* Logs why not. */
int unwinders_open(const struct unwinders_context *context, struct unwinders **result);
void unwinders_close(struct unwinders *all);

/*
 * Takes a record from the ring, with the process table as it was at its time. Returns whether the
 * batch is full, and must be run. The bytes must stay until it is.
 */
bool unwinders_add(struct unwinders *all, const struct span *bytes);

/* Returns the time at which it ended. */
uint64_t unwinders_run(struct unwinders *all);
