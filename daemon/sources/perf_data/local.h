/* What a recording may take from this machine, if it was made here since the last boot. */
#pragma once

#include "daemon/process/process_table.h"
#include "daemon/sources/perf_data/file.h"

/* Whether @file names this host and this kernel's release, and was written since the boot. */
bool perf_file_is_local(const struct perf_file *file);

/* Gives each process that ran generated code its /tmp/perf-PID.map, if that can be its own. */
void perf_jit_maps_attach(const struct perf_file *file, struct process_table *processes);
