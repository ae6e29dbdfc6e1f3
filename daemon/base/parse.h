/*
 * Parses numbers, sizes and durations as people type them. Each parser tells whether the whole text
 * is valid, and leaves its output unchanged if it is not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Parses a decimal number from @min to @max. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/*
 * Parses a number of bytes, or of K, M, G or T (powers of 1024) with or without "B" or "iB", in any
 * letter case. With one of those units the number may have a fraction: "1.5G".
 */
bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size);

/*
 * Parses a number of seconds, or numbers with units from the largest to the smallest: "0.5",
 * "10min", "7 days", "1h30m". A month is 30 days and a year is 365. "1m" is a minute, but "1M" is
 * refused, because other programs take it for a month. The limit is a century.
 */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/*
 * Parses the age at which data is deleted. A misreading of that cannot be undone, so unlike
 * parse_duration(), this also refuses "30" and "6m", which may mean days and months. On failure,
 * `*wanted` is advice that completes the message `NAME cannot be "TEXT"; give ...`.
 */
bool parse_retention(const char *text, uint64_t *nanoseconds, const char **wanted);

/*
 * Returns the advice for a duration that parse_duration() has refused: which unit to write if the
 * unit of @text is ambiguous, and @otherwise for any other fault.
 */
const char *duration_wanted(const char *text, const char *otherwise);
