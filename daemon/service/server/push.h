/*
 * Sends the store's profiles to Pyroscope in the order of the journal. The store is the queue, and
 * a file in it says how far we have come, so no outage, restart or step of the clock loses or
 * repeats a profile. At worst the request that was under way is repeated, and Pyroscope drops the
 * copy.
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
