/* A live process's mappings and bytes, from /proc. Both take its locks, so both are errands. */
#pragma once

#include "daemon/os/io_helper.h"
#include "daemon/process/event.h"

/*
 * Reports each executable mapping of @process, or with @only_at not 0 the one that holds it.
 * Returns how many there were, or -ETIMEDOUT.
 */
int task_mappings_read(struct io_client process, uint64_t only_at,
		       void (*report)(void *context, const struct process_event *mapping),
		       void *context);

/* The name of a mapping's link in /proc/TID/map_files. */
char *task_mapping_link(const struct process_event *mapping);

/* False unless all of it was there. */
bool task_memory_read(struct io_client task, uint64_t address, void *bytes, size_t size);
