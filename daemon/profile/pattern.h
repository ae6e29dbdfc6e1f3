/*
 * Regular expressions in pprof's syntax, which PCRE2 reads too. They also come from files and over
 * HTTP, and unlike regcomp() and regexec(), PCRE2 can bound the time and memory that one takes.
 */
#pragma once

#include <stdbool.h>

struct pattern;

/* On failure, a negative errno and a message to be freed. */
int pattern_compile(const char *text, struct pattern **ret);
void pattern_free(struct pattern *pattern);

static inline void pattern_drop(struct pattern **pattern)
{
	pattern_free(*pattern);
}

/* Anywhere in @text. Once a match has run into a limit, always false. */
bool pattern_matches(struct pattern *pattern, const char *text);

/* Fails if any match has run into a limit. @pattern may be NULL. */
int pattern_check(const struct pattern *pattern);
