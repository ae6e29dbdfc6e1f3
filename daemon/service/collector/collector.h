/*
 * Divides the pipeline's stream of samples into windows: the store's current interval, and one for
 * each scrape.
 *
 * A sample is unwound once and added to each open window. Windows open and close only between two
 * drains of the pipeline, so the next interval starts with the very next sample.
 *
 * A closed window goes to a writer, which is a fork that names its frames, writes it and exits. The
 * fork gives the writer its own copy of the window and of every image, so it shares no lock with
 * capture. Only one writer at a time writes to the store. While that one is busy, the next interval
 * stays open.
 */
#pragma once

#include "daemon/service/collector/state.h"
#include "daemon/service/protocol.h"

/*
 * Takes ownership of @pipeline and starts it. A stored profile has one rate, so a pipeline that
 * replaces another starts with a new interval, once the store's writer is idle. Scrapes go on.
 */
void collector_use(struct collector *collector, struct pipeline *pipeline);

/* Takes the socket @client, and later sends it the requested profile. Closing it is a refusal. */
void collector_add_scrape(struct collector *collector, int client, struct scrape_request request);

/* Drains the pipeline and closes the windows that are due. Returns the time until the next call. */
uint64_t collector_run(struct collector *collector);

/* Ends the open interval now, or as soon as the store's writer is idle. */
void collector_end_interval(struct collector *collector);

/* Call this when a child has been reaped. Returns whether that child was the store's writer. */
bool collector_child_ended(struct collector *collector, pid_t pid, int wait_status);

/* Stops sampling, writes the open interval, and frees everything. */
void collector_finish(struct collector *collector);
