/*
 * The backend of a process table for processes that ran earlier, and perhaps on another machine.
 *
 * The recorded events are all that is known of them, and their files come from a symfs. Their pids
 * mean nothing here, so /proc is never read.
 */
#pragma once

#include "daemon/process/process_table.h"
#include "daemon/process/symfs.h"

struct replayed_processes {
	struct process_table table;
	struct symfs *symfs; /* borrowed */
};

/* process_table_clear() frees all that the table comes to hold. */
void replayed_processes_init(struct replayed_processes *replayed, struct symfs *symfs);
