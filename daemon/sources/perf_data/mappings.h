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
	struct intern modules; /* each is a whole struct kernel_text, without its size */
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
	size_t build_id_count;
};

/* Also tells @symfs, which it borrows, what @file says about its binaries. */
void perf_mappings_init(struct perf_mappings *mappings, const struct perf_file *file,
			struct symfs *symfs);
void perf_mappings_deinit(struct perf_mappings *mappings);

/* Tells the symfs of the build ids that @header has gained since the last call. */
void perf_mappings_add_build_ids(struct perf_mappings *mappings, const struct perf_header *header);

/* Shows the symfs every mapping in @file, before any is applied; see symfs_survey(). */
void perf_mappings_survey(struct perf_mappings *mappings, struct perf_file *file);

/* Returns whether the record maps the vDSO, which is the last thing that an exec maps. */
bool perf_mappings_apply(struct perf_mappings *mappings, const struct task_record *record);

/* Whether the recording shows the module @text at the same place and with the same build id. */
bool recorded_kernel_has_module(const struct recorded_kernel *kernel,
				const struct kernel_text *text);
