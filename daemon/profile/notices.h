/* What the reader of a report must be told beside its numbers, in words that every view shares. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * The samples that were lost and the files that were left out, on both sides of a difference, what
 * could not be compared, and the producer's cautions. Each is a printable line that ends in a
 * newline. The text is empty if nothing is missing. The caller frees it.
 */
char *profile_notices(const struct profile *profile);
/* The same, but only the lines about files that were left out. */
char *profile_missing_files(const struct profile *profile);

/* Says what a difference could not compare. It is kept as a comment, so a saved one says it too. */
void profile_add_notice(struct profile *profile, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
bool comment_is_notice(const char *comment);

/* @share, from 0 to 1, as a percentage rounded up to a tenth, so that 0.0% means none. */
double percent_rounded_up(double share);

/*
 * Such as "2026-03-14 03:10:00 UTC to 2026-03-14 03:16:00 UTC", in local time and to be freed. An
 * @end of 0 is left out, and a @start of 0 gives NULL.
 */
char *span_describe(uint64_t start, uint64_t end);
