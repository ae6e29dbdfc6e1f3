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

#include "daemon/os/procfs.h"
#include "daemon/record/pipeline.h"
#include "daemon/service/collector/open_window.h"
#include "daemon/service/config.h"
#include "daemon/service/protocol.h"
#include "daemon/service/status.h"
#include "daemon/store/store.h"

/* The writer that is storing an interval. */
struct store_writer {
	pid_t pid;		/* 0 if there is none */
	uint64_t samples;	/* in its interval */
	uint64_t samples_due;	/* those, and the ones that were lost during the interval */
	uint64_t unwritten;	/* the collector's count, which its profile reports */
	uint64_t writes_before; /* the status's store_writes when it started */
};

struct collector {
	/* The owner sets these, and may change the first three between calls. */
	const struct config *config;
	const struct store *store;
	bool limits_are_new; /* makes the next writer log what it deletes */
	struct status *status;
	uint64_t run;			   /* for journal_open() */
	void (*after_fork)(void *context); /* closes what a writer must not keep open */
	void *context;

	struct pipeline *pipeline;
	struct pipeline *next_pipeline; /* takes over when the open interval can be closed */
	struct capture_counts counted;	/* the pipeline's counts at their last update */
	uint64_t now, next_count;	/* CLOCK_MONOTONIC */
	uint64_t date_offset;		/* from CLOCK_MONOTONIC to CLOCK_REALTIME */
	struct name_cache *name_cache;	/* shared with all writers */
	struct open_window *interval;
	ARRAY(struct open_window *) scrapes;
	struct pid_list scrape_writers;
	uint64_t unwound[UNWIND_STATUS_COUNT]; /* in closed intervals */

	struct store_writer store_writer;
	uint64_t unwritten; /* samples of lost intervals that no profile has reported yet */
};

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
