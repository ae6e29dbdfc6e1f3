/*
 * Cuts the pipeline's stream of samples into windows: the store's interval, and one for each
 * scrape.
 *
 * A sample is unwound once and added to each open window. Windows open and close only between two
 * drains, so an interval's successor starts with the very next sample.
 *
 * A closed window goes to a writer: a fork, which names it and ends. That gives the writer its own
 * copy of the tally and of every image, with no lock between it and capture, and all the memory
 * that naming takes goes back to the system. One writer at a time has the store; while it is busy,
 * the next interval stays open.
 */
#pragma once

#include "daemon/record/pipeline.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"
#include "daemon/store/store.h"

#define MAX_SCRAPES 16
#define MAX_SCRAPE_SECONDS 600

/* What the server writes to a scrape's socket. */
struct scrape_order {
	uint64_t duration;
	uint64_t naming_time; /* the answer is due this long after the end; 0 for no limit */
};

struct open_window {
	struct window window;
	uint64_t started, due; /* CLOCK_MONOTONIC */
	int64_t ended;	       /* as journal_now(), once it is closed */
	int client;	       /* of a scrape */
	uint64_t naming_time;  /* as in its order */
	bool mixes_rates;      /* a scrape during which the sampling settings changed */
};

struct collector {
	/* The owner sets these, and may change the first three between calls. */
	const struct config *config;
	const struct store *store;
	bool limits_are_new; /* has the next writer log what it deletes */
	struct status *status;
	uint64_t run;		       /* for the journal */
	void (*forked)(void *context); /* closes what a writer must not keep open */
	void *context;

	struct pipeline *pipeline;
	struct pipeline *successor;    /* takes over when the open interval can be closed */
	struct capture_counts counted; /* the pipeline's, when last shared out */
	uint64_t now, next_count;
	uint64_t date_offset; /* from CLOCK_MONOTONIC to CLOCK_REALTIME */
	struct open_window *interval;
	ARRAY(struct open_window *) scrapes;
	struct pid_list scrape_writers;
	uint64_t unwound[UNWIND_STATUS_COUNT]; /* in closed intervals */

	pid_t store_writer; /* 0 for none */
	uint64_t writer_samples, writer_due, writer_unwritten, writes_before;
	uint64_t unwritten; /* samples of lost intervals that no profile has told of yet */
};

/*
 * Takes @pipeline and starts it. A stored profile has one rate, so a pipeline that replaces another
 * starts with a new interval, as soon as the store's writer allows. Scrapes go on.
 */
void collector_use(struct collector *collector, struct pipeline *pipeline);

/* Takes @client, and sends it the profile that @order describes; or closes it, to refuse. */
void collector_add_scrape(struct collector *collector, int client, struct scrape_order order);

/* Drains, and closes the windows that are due. Returns how long it may wait for the next call. */
uint64_t collector_run(struct collector *collector);

/* Has the open interval end now, as far as the store's writer allows. */
void collector_end_interval(struct collector *collector);

/* Tells it that a child has ended. Returns whether that was the store's writer. */
bool collector_child_ended(struct collector *collector, pid_t pid, int wait_status);

/* Stops sampling, writes the open interval, and frees everything. */
void collector_finish(struct collector *collector);
