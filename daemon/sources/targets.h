/* Finds the processes that the user asked to profile, and starts to watch them. */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/sources/options.h"

/*
 * Events must flow already, so that no change falls between them and the reading of /proc. Each
 * process or thread that was given by id, and each descendant, goes to @add unless that is NULL.
 */
int targets_watch(const struct capture_options *options, struct live_processes *processes,
		  int (*add)(void *context, pid_t id), void *context);
