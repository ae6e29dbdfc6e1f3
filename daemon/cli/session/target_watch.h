/* Tells when the processes or threads that were given by id have all ended. Immune to id reuse. */
#pragma once

#include "daemon/sources/options.h"

/* Starts as zeros. */
struct target_watch {
	ARRAY(int) fds; /* of those that may still run */
	bool threads;
};

/* Fails, with a message, if one of them does not exist. */
int target_watch_open(struct target_watch *watch, const struct capture_options *options);
void target_watch_deinit(struct target_watch *watch);
bool target_watch_all_ended(struct target_watch *watch);
