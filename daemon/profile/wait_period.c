#include "daemon/profile/wait_period.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

/* Saved profiles hold this comment, so its wording must not change. */
#define WAIT_PERIOD_PREFIX "waits: at times picked at random below "

void profile_note_wait_period(struct profile *profile, uint64_t period)
{
	uint64_t milliseconds = 1;

	/* The period is rounded up to a power of two, so that a merge has few such comments. */
	while (milliseconds <= period / MILLISECOND)
		milliseconds *= 2;

	scoped_free char *comment =
		string_format(WAIT_PERIOD_PREFIX "%" PRIu64 " ms", milliseconds);

	profile_add_comment(profile, comment);
}

bool comment_is_wait_period(const char *comment)
{
	return text_starts_with(comment, WAIT_PERIOD_PREFIX);
}

double profile_wait_period(const struct profile *profile)
{
	double longest = 0;

	array_for_each(id, &profile->comments) {
		const char *text = text_after(profile_string(profile, *id), WAIT_PERIOD_PREFIX);
		char digits[PROFILE_NUMBER_SIZE] = "";

		if (text)
			memcpy(digits, text, strnlen(text, sizeof(digits) - 1));
		longest = MAX(longest, (double)strtoull(digits, NULL, 10) * MILLISECOND);
	}
	return longest;
}
