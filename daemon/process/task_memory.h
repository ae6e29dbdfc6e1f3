/*
 * Reads a live process's mappings and memory from /proc. Both take the process's mmap lock, which
 * it can hold for ever, so both run in the I/O helper.
 */
#pragma once

#include "daemon/os/io_helper.h"
#include "daemon/process/event.h"

/*
 * Reports each executable mapping of @process. If @only_at is not 0, reports only the mapping that
 * holds that address. Returns how many it reported, or -ETIMEDOUT.
 */
int task_mappings_read(struct io_client process, uint64_t only_at,
		       void (*report)(void *context, const struct process_event *mapping),
		       void *context);

/* The name of a mapping's link in /proc/TID/map_files. */
char *task_mapping_link(const struct process_event *mapping);

/* Returns whether all @size bytes could be read. */
bool task_memory_read(struct io_client task, uint64_t address, void *bytes, size_t size);
