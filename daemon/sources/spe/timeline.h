/*
 * Ties each SPE record to the thread and the mapping that it was taken in, and tallies it. Files
 * and live capture both go through here.
 *
 * The caller applies the kernel's records in order of time. Before one takes effect, each stream
 * that it bears on is decoded up to that time and no further, so nothing of a stream is stored.
 */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/process/replayed_processes.h"
#include "daemon/sources/perf_data/task_record.h"
#include "daemon/sources/perf_data/threads.h"
#include "daemon/sources/spe/clock.h"
#include "daemon/sources/spe/shortcuts.h"
#include "daemon/sources/spe/tally.h"

/* The source embeds it, and sets the first four. */
struct spe_stream {
	struct spe_decoder decoder;
	/* Adds to the decoder's scanner. False if it has nothing more, for now. */
	bool (*fill)(struct spe_stream *stream);
	/* Records that have no time come before the task records whose position is later. */
	uint64_t position;
	pid_t default_tid; /* -1 if there is none */

	pid_t running;	   /* on its CPU; -1 if unknown */
	bool has_switched; /* a switch record said so, not a context packet */
	bool record_waits;
	uint64_t time; /* of the last record */
};

/* Start it with spe_timeline_init(); then change the settings. */
struct spe_timeline {
	struct spe_clock clock;
	uint64_t time_limit; /* a later timestamp is corrupt */
	bool use_context;    /* context packets hold tids of the first pid namespace */
	/* If set, only the records of these threads count. */
	bool (*is_target)(void *context, pid_t pid, pid_t tid);
	void *context;

	struct symfs *symfs;
	struct live_processes live;
	struct replayed_processes replayed;
	struct process_table *processes;
	struct spe_threads threads;
	struct spe_tally tally;
	struct image *kernel;
	ARRAY(struct spe_stream *) streams, by_cpu;
	pid_t sole_pid; /* the only process with mappings; 0 if none has, -1 if several */

	/* A symbol of the recorded kernel, and where it was. */
	char *kernel_anchor;
	uint64_t kernel_anchor_address;
	struct kernel_text kernel_text; /* as the recording gives it */

	uint64_t first_time, last_time;
	uint64_t without_pc; /* records left out for that reason */

	/* What was found holds until the next change to a task, which starts a new era. */
	uint64_t era;
	struct shortcuts shortcuts;
	struct {
		uint64_t era;
		bool wanted;
		pid_t pid, tid;
		uint32_t task;
		struct code_region region;
	} last;
};

/* With @symfs the records are from a file, and /proc is never asked. */
void spe_timeline_init(struct spe_timeline *timeline, struct symfs *symfs);
void spe_timeline_deinit(struct spe_timeline *timeline);

/* @stream must stay in place for as long as the timeline is advanced. */
void spe_timeline_add_stream(struct spe_timeline *timeline, struct spe_stream *stream);

void spe_timeline_apply(struct spe_timeline *timeline, const struct task_record *record);

/* Tallies all records before @time; and of those without one, all before @position. */
void spe_timeline_advance(struct spe_timeline *timeline, uint64_t time, uint64_t position);
