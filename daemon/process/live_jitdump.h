/*
 * Finds the jitdump of a running process. A JIT announces the file by mapping it as executable,
 * under the name jit-PID.dump. It is opened as any mapped file is, so it may be in a container, and
 * may already have been deleted.
 */
#pragma once

#include "daemon/process/process_table.h"

bool is_jitdump_mapping(const struct process_event *mapping);

/* Attaches the file of @mapping to process->anonymous, which must exist. */
void live_jitdump_open(struct process *process, const struct process_event *mapping);

/* Brings the jitdump of @process, which must have one, up to a sample at @time. */
void live_jitdump_refresh(struct process_table *table, struct process *process, uint64_t time);
