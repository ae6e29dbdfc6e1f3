/* Points in time as people type them, in nanoseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Takes "2026-03-14", "03:12" (the last time that it was), or both, in local time or with a zone as
 * in RFC 3339; "now", "today" or "yesterday"; a duration before @now, such as "90m", "-2h" or
 * "1d ago"; or seconds since 1970, after "@" if they have fewer than nine digits.
 */
bool moment_parse(const char *text, uint64_t now, uint64_t *moment);
