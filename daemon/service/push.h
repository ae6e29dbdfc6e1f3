/*
 * Sends the store's profiles to Pyroscope, oldest first. The store is the queue, and a file in it
 * says how far we have come, so neither an outage nor a restart loses or repeats anything but, at
 * worst, the request that was under way.
 */
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/status.h"

struct pusher;

/* Logs what is wrong with the settings. It lasts as long as the process. */
int pusher_open(const struct push_config *config, int folder, struct status *status,
		struct pusher **result);

/* Sends what there is, unless it is backing off. Returns poll()'s timeout until the next try. */
int pusher_run(struct pusher *pusher);
