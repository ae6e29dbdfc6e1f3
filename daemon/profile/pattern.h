/*
 * Regular expressions in pprof's syntax. Patterns also come from files and over HTTP, so they are
 * matched with PCRE2, which unlike regexec() can bound the time and memory of a match.
 */
#pragma once

#include <stdbool.h>

struct pattern;

int pattern_compile(const char *text, struct pattern **ret);
void pattern_free(struct pattern *pattern);

static inline void pattern_drop(struct pattern **pattern)
{
	pattern_free(*pattern);
}

/*
 * Tells whether @pattern matches anywhere in @text. Once a match has hit a limit, this always
 * returns false, so call pattern_check() after the last match.
 */
bool pattern_matches(struct pattern *pattern, const char *text);

/* Fails if any match has hit a limit. @pattern may be NULL. */
int pattern_check(const struct pattern *pattern);
