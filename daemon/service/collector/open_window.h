/* A window that is being filled with samples: the store's interval, or a scrape. */
#pragma once

#include "daemon/record/pipeline.h"

struct open_window {
	struct window window;
	uint64_t started, due; /* CLOCK_MONOTONIC */
	int64_t ended;	       /* as journal_now(); set when the window is closed */

	/* These are for a scrape. */
	int client;	      /* the socket that waits for the profile; -1 for an interval */
	uint64_t naming_time; /* as in struct scrape_request */
	bool mixes_rates;     /* the sampling settings changed while the window was open */
};
