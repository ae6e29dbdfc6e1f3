/* Numbers as people type them. Each parser takes the whole text or fails, leaving its output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, from @min to @max. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/* Bytes, or K, M or G (powers of 1024) with or without "B" or "iB", in any letter case. */
bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size);

/* Seconds with an optional fraction, or with a unit: ms, s, m, h or d. At most a century. */
bool parse_duration(const char *text, uint64_t *nanoseconds);
