/* Parses points in time as people type them. The results are nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Accepts these forms:
 * - a day ("2026-03-14", "today", "yesterday"), a time of day ("03:12", "3pm"), or both, in local
 *   time or with a zone as in RFC 3339. A time without a day means its latest occurrence;
 * - the store's form, "20260314T031200.000Z", or the name or path of one of its files, which stands
 *   for the start of that profile;
 * - "now", or a duration before @now: "90m", "-2h", "now-2h", "1 hour ago";
 * - seconds since 1970, after "@" if they have fewer than nine digits; or milliseconds.
 */
bool parse_time(const char *text, uint64_t now, uint64_t *time);

struct time_range_text {
	const char *since, *until; /* NULL if not given */
	/* What precedes "since" and "until" in a message: "--", "--base-" or "". */
	const char *prefix;
};

/*
 * Resolves both ends together, because a time without a day takes its day from the other end:
 * 03:10 to 03:15 is five minutes even at 03:12, and 23:50 to 00:10 crosses midnight.
 *
 * An end that is not given leaves its output as it is. If both are given, `*since` comes before
 * `*until`. On failure, returns -EINVAL.
 */
int parse_time_range(const struct time_range_text *text, uint64_t now, uint64_t *since,
		     uint64_t *until);
