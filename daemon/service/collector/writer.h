/* What a writer does with a closed window: names it, and stores it or answers a scrape with it. */
#pragma once

#include "daemon/service/collector/open_window.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"
#include "daemon/store/store.h"

/* What a writer needs to know besides its window. */
struct write_job {
	const struct config *config;
	const struct store *store;
	struct status *status;
	struct pipeline *pipeline;
	struct name_cache *name_cache; /* may be NULL */
	uint64_t run;		       /* for journal_open() */
	uint64_t unwritten;  /* samples of lost intervals, which the profile is to report */
	bool limits_are_new; /* if set, deletions from the store are logged */
};

/*
 * Gives a new fork a lower claim than capture on the CPU and on memory, and limits its time. The
 * kernel ends a scrape's writer first when memory runs out.
 */
void writer_begin(bool is_for_scrape);

/* Returns a negative errno unless the profile is now in the folder that the settings name. */
int writer_store(const struct write_job *job, const struct open_window *interval);

/* Sends the scrape's client a memfd that holds the profile. */
int writer_answer(const struct write_job *job, const struct open_window *scrape);
