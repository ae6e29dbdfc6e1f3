#include "daemon/profile/notices.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/text.h"

/* Saved profiles hold these prefixes in their comments, so they must not change. */
#define COMPARISON_PREFIX "comparison: "
#define UNCERTAINTY_PREFIX "caution: "

#define OF_THE_BASE " of the base"

enum {
	MAX_OTHER_NOTICES = 10,
	DATE_SIZE = 64
};

static const char *const loss_causes[ACCOUNT_LOSS_COUNT] = {
	[ACCOUNT_RING_FULL] = "the ring was full",
	[ACCOUNT_SKIPPED] = "the kernel skipped them",
	[ACCOUNT_NOT_WRITTEN] = "the daemon could not store them",
};

double percent_rounded_up(double share)
{
	/* The margin keeps a share such as 0.07, which a double holds inexactly, at 7.0%. */
	double tenths = 1000 * share * (1 - 1e-12);
	int whole = (int)tenths;

	return (whole + (tenths > whole)) / 10.0;
}

static const char *date_format(uint64_t time, char text[DATE_SIZE])
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm fields;

	return strftime(text, DATE_SIZE, "%F %T %Z", localtime_r(&seconds, &fields)) ? text : "?";
}

char *span_describe(uint64_t start, uint64_t end)
{
	char from[DATE_SIZE], to[DATE_SIZE];

	if (!start)
		return NULL;
	return string_format("%s%s%s", date_format(start, from), end ? " to " : "",
			     end ? date_format(end, to) : "");
}

static void losses_print(struct account account, const char *side, FILE *out)
{
	uint64_t lost = account_lost(&account);
	const char *separator = ": ";

	if (!lost)
		return;
	account_absorb_earlier_losses(&account);
	fprintf(out, "%.1f%% of the samples%s were lost (%" PRIu64 " of %" PRIu64 ")",
		percent_rounded_up(account_lost_share(&account)), side, lost,
		lost + account.written);
	for (size_t i = 0; i < ACCOUNT_LOSS_COUNT; i++) {
		if (account.lost[i] == lost)
			fprintf(out, " because %s", loss_causes[i]);
		else if (account.lost[i])
			fprintf(out, "%s%" PRIu64 " because %s", take_replacing(separator, ", "),
				account.lost[i], loss_causes[i]);
	}
	putc('\n', out);
}

static void files_print(const struct account *account, const char *side, FILE *out)
{
	bool is_one = account->files_left_out == 1;

	if (account->files_left_out)
		fprintf(out, "%" PRIu64 " %s%s could not be read, and %s samples are missing\n",
			account->files_left_out, is_one ? "file" : "files", side,
			is_one ? "its" : "their");
	for (size_t i = 0; i < account->reason_count; i++)
		fprintf(out, "Left out %s\n", account->reasons[i]);
	if (account->reason_count && account->files_left_out > account->reason_count)
		fprintf(out, "Left out %" PRIu64 " more\n",
			account->files_left_out - account->reason_count);
}

static void side_print(const struct account *account, const char *side, FILE *out)
{
	losses_print(*account, side, out);
	if (account->throttles)
		fprintf(out,
			"The kernel throttled the sampling%s %" PRIu64
			" times, and took no samples meanwhile\n",
			side, account->throttles);
	if (account->tasks_missed)
		fprintf(out, "%" PRIu64 " new tasks%s were not followed, and have no samples\n",
			account->tasks_missed, side);
	files_print(account, side, out);
}

char *profile_missing_files(const struct profile *profile)
{
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	files_print(&profile->account, "", out);
	files_print(&profile->base_account, OF_THE_BASE, out);
	fclose(out);
	return allocated(text);
}

void profile_add_notice(struct profile *profile, const char *format, ...)
{
	scoped_free char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = allocated(NULL);
	va_end(arguments);

	scoped_free char *comment = string_format(COMPARISON_PREFIX "%s", text);

	profile_add_comment(profile, comment);
}

void profile_add_caution(struct profile *profile, const char *text)
{
	scoped_free char *comment = string_format(UNCERTAINTY_PREFIX "%s", text);

	profile_add_comment(profile, comment);
}

void profile_add_uncertainty(struct profile *profile, const char *text, const char *cure)
{
	profile_add_caution(profile, text);
	log_warning("%s; %s", text, cure);
}

/* Returns what follows the prefix that makes @comment a notice, or NULL if it is not one. */
static const char *notice_text(const char *comment)
{
	return text_after(comment, COMPARISON_PREFIX) ?: text_after(comment, UNCERTAINTY_PREFIX);
}

bool comment_is_notice(const char *comment)
{
	return notice_text(comment);
}

char *profile_notices(const struct profile *profile)
{
	char *text;
	size_t size, count = 0;
	FILE *out = allocated(open_memstream(&text, &size));

	side_print(&profile->account, "", out);
	side_print(&profile->base_account, OF_THE_BASE, out);
	array_for_each(id, &profile->comments) {
		const char *notice = notice_text(profile_string(profile, *id));

		if (!notice || ++count > MAX_OTHER_NOTICES)
			continue;

		scoped_free char *line = text_printable(notice);

		fprintf(out, "%s\n", line);
	}
	if (count > MAX_OTHER_NOTICES)
		fprintf(out, "%zu more notices are in the comments of the profile\n",
			count - MAX_OTHER_NOTICES);
	fclose(out);
	return allocated(text);
}
