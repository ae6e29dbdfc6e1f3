#include "daemon/profile/notices.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/base/text.h"

enum {
	MAX_COMPARISON_NOTICES = 10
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
	if (account->files_left_out)
		fprintf(out, "%" PRIu64 " %s%s could not be read, and %s samples are missing\n",
			account->files_left_out, account->files_left_out > 1 ? "files" : "file",
			side, account->files_left_out > 1 ? "their" : "its");
	for (size_t i = 0; i < account->reason_count; i++)
		fprintf(out, "Left out %s\n", account->reasons[i]);
}

char *profile_notices(const struct profile *profile)
{
	char *text;
	size_t size, count = 0;
	FILE *out = allocated(open_memstream(&text, &size));

	side_print(&profile->account, "", out);
	side_print(&profile->base_account, " of the base", out);
	array_for_each(id, &profile->comments) {
		const char *comment = profile_string(profile, *id);

		if (strncmp(comment, COMPARISON_PREFIX, strlen(COMPARISON_PREFIX)) != 0 ||
		    ++count > MAX_COMPARISON_NOTICES)
			continue;

		scoped_free char *line = text_printable(comment + strlen(COMPARISON_PREFIX));

		fprintf(out, "%s\n", line);
	}
	fclose(out);
	return allocated(text);
}
