/* Replays the mappings in a perf.data file: those of its processes, and that of the kernel. */
#pragma once

#include "daemon/binary/kernel_text.h"
#include "daemon/process/replayed_processes.h"
#include "daemon/sources/perf_data/file.h"

struct recorded_kernel {
	struct kernel_text text;
	/* A symbol and its address, which show where the kernel was loaded. NULL if unknown. */
	char *anchor;
	uint64_t anchor_address;
};

struct perf_mappings {
	struct replayed_processes processes;
	struct recorded_kernel kernel;
	pid_t sole_pid; /* the only process with mappings; 0 if none has any, -1 if several have */
	/*
	 * The pids under which some address has held two different pieces of code. For any other
	 * pid, an address means the same at all times, so a sample needs no timestamp.
	 */
	struct intern changed_pids;
};

/* Also tells @symfs, which it borrows, what @file says about its binaries. */
void perf_mappings_init(struct perf_mappings *mappings, const struct perf_file *file,
			struct symfs *symfs);
void perf_mappings_deinit(struct perf_mappings *mappings);

void perf_mappings_apply(struct perf_mappings *mappings, const struct task_record *record);
