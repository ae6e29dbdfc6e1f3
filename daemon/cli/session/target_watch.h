/*
 * Tells when the processes or threads that were given by id have all ended. It holds a descriptor
 * for each, so a new task that reuses an id is not mistaken for the old one.
 */
#pragma once

#include "daemon/os/procfs.h"

/* Starts as zeros. */
struct target_watch {
	ARRAY(int) fds; /* of the tasks that may still run */
	bool threads;
};

/* Fails if one of the @ids does not exist. They are those of processes, unless @threads is set. */
int target_watch_open(struct target_watch *watch, const struct pid_list *ids, bool threads);
void target_watch_deinit(struct target_watch *watch);
bool target_watch_all_ended(struct target_watch *watch);
