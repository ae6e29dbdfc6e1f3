/* Numbers as people type them. Each parser takes the whole text or fails, leaving its output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, from @min to @max. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/*
 * Bytes, or K, M, G or T (powers of 1024) with or without "B" or "iB", in any letter case. With one
 * of those units the number may have a fraction: "1.5G".
 */
bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size);

/*
 * A number of seconds, or numbers with units from the largest to the smallest: "0.5", "10min",
 * "7 days", "1h30m". A month is 30 days and a year is 365. "1m" is a minute, but "1M" is refused,
 * because other programs take it for a month. At most a century.
 */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/*
 * The same for the age at which data is deleted, where a misreading cannot be undone. It also
 * refuses "30" and "6m", which may mean days and months. On failure, `*wanted` says why, in words
 * that complete the message `NAME cannot be "TEXT"; give ...`.
 */
bool parse_retention(const char *text, uint64_t *nanoseconds, const char **wanted);

/* Such words if parse_duration() refuses @text for its ambiguous unit; else @otherwise. */
const char *duration_wanted(const char *text, const char *otherwise);
