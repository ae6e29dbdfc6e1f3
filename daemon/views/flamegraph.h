/* Writes a profile as a flame graph: one HTML file that makes no request. Its code is in page/. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * For a page that a server makes. The reader picks two times, and the page loads its own URL again
 * with `since` and `until` in the query set to them, as in 2026-03-14T03:12:00.123Z, or with only
 * `since` set to a duration. It shows all other parameters as filters that the reader can remove.
 * All times here are nanoseconds since 1970.
 */
struct flamegraph_range {
	uint64_t since, until; /* what this page shows */
	uint64_t first, last;  /* what there is to pick from; both 0 for nothing */
};

/* The labels that the page filters by, up to a NULL. It also reads the mark of a difference's base.
 */
extern const char *const flamegraph_label_keys[];

/* Zeros are the defaults. */
struct flamegraph_options {
	const char *title; /* any bytes */
	const char *note;  /* one line under the title, such as the selection */
	const struct flamegraph_range *range;
	bool has_base; /* a base was subtracted, even if none of its samples was selected */
};

/*
 * The page opens with the profile's default sample type. It carries its own content security
 * policy; a header must allow inline scripts and styles, and images from data: URLs.
 *
 * Fails before it writes, with a message to be freed, if the profile is too large for a browser.
 * The caller checks @file for errors.
 */
int flamegraph_write(const struct profile *profile, const struct flamegraph_options *options,
		     FILE *file);
