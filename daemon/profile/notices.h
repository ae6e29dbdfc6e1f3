/* Notices tell the reader of a report what its numbers leave out. All views use the same words. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Lists the samples that were lost and the files that were left out, on both sides of a difference;
 * what could not be compared; and what the producer could not verify. Each notice is a printable
 * line that ends in a newline. The text is empty if there is none. The caller frees it.
 */
char *profile_notices(const struct profile *profile);
/* Like profile_notices(), but lists only the files that were left out. */
char *profile_missing_files(const struct profile *profile);

/* Notes what a difference could not compare. The notice is a comment, so a saved file keeps it. */
void profile_add_notice(struct profile *profile, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/*
 * Results that the input gives no means to verify are marked twice. The samples concerned get this
 * label, and the profile gets a notice.
 */
#define UNCERTAIN_LABEL "uncertain"
/* The label has this value if the file that gave the names may not be the one that ran. */
#define UNCERTAIN_BINARY "binary"
/* The label has this value if a sample has no time, and so may be in another task or mapping. */
#define UNCERTAIN_TIME "time"

/* Both add @text to the profile as a notice. The second also logs it, together with the @cure. */
void profile_add_caution(struct profile *profile, const char *text);
void profile_add_uncertainty(struct profile *profile, const char *text, const char *cure);

bool comment_is_notice(const char *comment);

/* Converts @share, from 0 to 1, to a percentage. Rounds up to a tenth, so that 0.0% means none. */
double percent_rounded_up(double share);

/*
 * Describes a span in local time, as in "2026-03-14 03:10:00 UTC to 2026-03-14 03:16:00 UTC". An
 * @end of 0 is left out, and a @start of 0 gives NULL. The caller frees the text.
 */
char *span_describe(uint64_t start, uint64_t end);
