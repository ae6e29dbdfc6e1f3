/* The collector's state. collector.c changes it, and each writer reads the copy that it forked
 * with. */
#pragma once

#include "daemon/os/procfs.h"
#include "daemon/record/pipeline.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"
#include "daemon/store/store.h"

/* A window that is being filled with samples: the store's interval, or a scrape. */
struct open_window {
	struct window window;
	uint64_t started, due; /* CLOCK_MONOTONIC */
	int64_t ended;	       /* as journal_now(); set when the window is closed */

	/* These are for a scrape. */
	int client;	      /* the socket that waits for the profile; -1 for an interval */
	uint64_t naming_time; /* as in struct scrape_request */
	bool mixes_rates;     /* the sampling settings changed while the window was open */
};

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
	uint64_t unwound[UNWIND_STATUS_COUNT], with_unknown; /* in closed intervals */

	struct store_writer store_writer;
	uint64_t unwritten; /* samples of lost intervals that no profile has reported yet */
};
