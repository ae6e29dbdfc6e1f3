/*
 * Writes a profile as a flame graph: one HTML file. Only the daemon's makes requests, for its
 * chart. Its markup and scripts are in assets/.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * A flame graph that the daemon serves has a picker for its time range. When the reader picks two
 * times, the page loads its own URL again with `since` and `until` in the query, as in
 * 2026-03-14T03:12:00.123Z, or with only `since` set to a duration. It shows all other parameters
 * as filters that the reader can remove.
 *
 * The times in this struct are nanoseconds since 1970.
 */
struct flamegraph_range {
	uint64_t since, until;		 /* the range that is shown */
	uint64_t first, last;		 /* the range that has been sampled */
	uint64_t base_since, base_until; /* both 0 unless the page is a difference */
};

/* The keys of the labels that the menus filter by, ended by NULL. */
extern const char *const flamegraph_label_keys[];

/* Zeroed options are the defaults. */
struct flamegraph_options {
	const char *title;    /* any bytes */
	const char *note;     /* one line under the title, such as the selection */
	const char *appendix; /* markup for the end of the body, or NULL */
	const struct flamegraph_range *range;
	bool splits_places; /* see named_stacks_split() */
	bool has_base;	    /* a base was subtracted, even if none of its samples was selected */
	bool shows_interpreter; /* the page opens with the native frames of interpreters */
	bool shows_idle;	/* and with the idle threads */
	bool has_wakers; /* the stacks of waits go on with their wakers, and so need no state */
};

/*
 * The flame graph opens with the profile's default sample type. It carries its own content security
 * policy. A policy in an HTTP header must allow inline scripts and styles, and images from data:
 * URLs.
 *
 * Fails, before it writes anything, if the profile is too large for a browser. The caller checks
 * @file for errors.
 */
int flamegraph_write(const struct profile *profile, const struct flamegraph_options *options,
		     FILE *file);
