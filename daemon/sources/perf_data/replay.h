/*
 * The source of the samples in a perf.data file. Drain it once, which yields all of them in order
 * of time. Their times count from the first sample.
 *
 * A stream is read only once, so the stacks that perf sends down a pipe never reach a disk.
 */
#pragma once

#include "daemon/sources/perf_data/events.h"
#include "daemon/sources/perf_data/mappings.h"
#include "daemon/sources/perf_data/sample_stack.h"
#include "daemon/sources/perf_data/threads.h"

struct perf_replay {
	struct source source;
	struct perf_file *file;
	struct perf_events events;
	struct perf_mappings mappings;
	struct stack_maker stacks;

	/* These are known after the drain. */
	uint64_t samples;
	uint64_t first_time, duration;

	bool has_samples;
	struct perf_walk walk;
	struct task_queue queue;
	struct sample_consumer *consumer;
	struct thread_table threads;
	struct intern cgroup_ids;
	ARRAY(char *) cgroup_paths;
	struct bytes labels;
	uint64_t unreadable, misplaced;
	double first_event_total, first_event_samples;
};

/*
 * Reads @file, of which only the input is open, up to its first sample. Borrows @file and @symfs.
 * Close the result through its struct source.
 */
int perf_replay_open(struct perf_file *file, struct symfs *symfs, struct perf_replay **result);
