#include "daemon/profile/account.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/text.h"

/*
 * These are the forms of the comments, with # for a number and @ for a time. Stored profiles hold
 * them, so their wording is part of the store's format.
 */
#define SAMPLES_FORM "samples: # taken, # written"
#define BEFORE_FORM "before this profile: # samples lost (not written)"
#define KERNEL_FORM "kernel: # throttles, # mapping records lost, # tasks missed"
#define SPE_FORM                                                                                   \
	"spe: # operations, # incomplete records, # bad bytes, # truncated chunks, # collided chunks"
#define SPAN_FORM "merged: from @ to @"
#define PERIODS_FORM "merged: periods from # to #"
#define LEFT_OUT_FORM "merged: # unreadable files left out"
#define DOWNLOAD_FORM "# stored profiles merged, # unreadable" /* in older files from /profile */
#define REASON_PREFIX "left out: "
#define DATE_FORMAT "%Y-%m-%dT%H:%M:%S."

/* These forms continue SAMPLES_FORM on the same line. */
static const char *const loss_forms[ACCOUNT_LOSS_COUNT] = {
	[ACCOUNT_RING_FULL] = ", # lost (ring-full)",
	[ACCOUNT_SKIPPED] = ", # lost (skipped)",
	[ACCOUNT_NOT_WRITTEN] = ", # lost (not written)",
};

/* The sums saturate, because a file may hold any numbers and a wrapped sum would hide a loss. */
static void counts_add(uint64_t *sums, const uint64_t *more, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(sums[i], more[i], &sums[i]))
			sums[i] = UINT64_MAX;
	}
}

/* Zero stands for an unknown bound. */
static void bounds_widen(uint64_t *low, uint64_t *high, uint64_t other_low, uint64_t other_high)
{
	*low = *low && other_low ? MIN(*low, other_low) : MAX(*low, other_low);
	*high = MAX(*high, other_high);
}

static void reason_add(struct account *account, const char *reason)
{
	if (account->reason_count == ACCOUNT_MAX_REASONS)
		return;

	scoped_free char *printable = text_printable(reason);
	size_t length = strnlen(printable, ACCOUNT_REASON_SIZE - 1);

	/* Cut between characters, so that the text stays valid UTF-8. */
	while (length && (printable[length] & 0xc0) == 0x80)
		length--;
	snprintf(account->reasons[account->reason_count++], ACCOUNT_REASON_SIZE, "%.*s",
		 (int)length, printable);
}

void account_add(struct account *sum, const struct account *more)
{
	sum->has_samples |= more->has_samples;
	counts_add(&sum->taken, &more->taken, 1);
	counts_add(&sum->written, &more->written, 1);
	counts_add(sum->lost, more->lost, ACCOUNT_LOSS_COUNT);
	counts_add(&sum->lost_before, &more->lost_before, 1);
	counts_add(sum->kernel, more->kernel, ACCOUNT_KERNEL_COUNTS);
	sum->has_spe |= more->has_spe;
	counts_add(sum->spe, more->spe, ACCOUNT_SPE_COUNTS);
	bounds_widen(&sum->start, &sum->end, more->start, more->end);
	bounds_widen(&sum->shortest_period, &sum->longest_period, more->shortest_period,
		     more->longest_period);
	counts_add(&sum->files_left_out, &more->files_left_out, 1);
	for (size_t i = 0; i < more->reason_count; i++)
		reason_add(sum, more->reasons[i]);
}

void account_absorb_earlier_losses(struct account *account)
{
	account->has_samples |= account->lost_before > 0;
	counts_add(&account->taken, &account->lost_before, 1);
	counts_add(&account->lost[ACCOUNT_NOT_WRITTEN], &account->lost_before, 1);
	account->lost_before = 0;
}

void account_leave_out(struct account *account, const char *name, const char *why)
{
	/*
	 * The message of a parser advises copying a damaged file again. That advice is cut off,
	 * because a stored file is the only copy.
	 */
	const char *advice = strstr(why, "; copy ") ?: why + strlen(why);
	scoped_free char *reason = string_format("%s: %.*s", name, (int)(advice - why), why);

	counts_add(&account->files_left_out, &(uint64_t){ 1 }, 1);
	reason_add(account, reason);
}

uint64_t account_lost(const struct account *account)
{
	uint64_t lost = account->lost_before;

	for (size_t i = 0; i < ACCOUNT_LOSS_COUNT; i++)
		counts_add(&lost, &account->lost[i], 1);
	return lost;
}

double account_lost_share(const struct account *account)
{
	double lost = (double)account_lost(account);

	return lost > 0 ? lost / (lost + (double)account->written) : 0;
}

/* Each of the scan functions returns the text that follows what it has read, or NULL. */
static const char *number_scan(const char *text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	*number = strtoull(text, &end, 10);
	return end;
}

static const char *time_scan(const char *text, uint64_t *time)
{
	struct tm date = { 0 };
	uint64_t milliseconds;

	text = strptime(text, DATE_FORMAT, &date);
	text = text ? number_scan(text, &milliseconds) : NULL;
	if (!text || *text != 'Z')
		return NULL;
	*time = (uint64_t)timegm(&date) * SECOND + milliseconds * MILLISECOND;
	return text + 1;
}

static const char *form_scan(const char *text, const char *form, uint64_t *numbers)
{
	for (; text && *form; form++) {
		if (*form == '#')
			text = number_scan(text, numbers++);
		else if (*form == '@')
			text = time_scan(text, numbers++);
		else
			text = *text == *form ? text + 1 : NULL;
	}
	return text;
}

static bool form_matches(const char *text, const char *form, uint64_t *numbers)
{
	text = form_scan(text, form, numbers);
	return text && !*text;
}

static bool samples_parse(struct account *account, const char *text)
{
	uint64_t numbers[2];

	text = form_scan(text, SAMPLES_FORM, numbers);
	if (!text)
		return false;
	account->has_samples = true;
	account->taken = numbers[0];
	account->written = numbers[1];
	for (size_t i = 0; i < ACCOUNT_LOSS_COUNT; i++) {
		const char *rest = form_scan(text, loss_forms[i], numbers);

		if (rest) {
			account->lost[i] = numbers[0];
			text = rest;
		}
	}
	return !*text;
}

static bool comment_parse(struct account *account, const char *text)
{
	uint64_t numbers[ACCOUNT_SPE_COUNTS] = { 0 };

	if (form_matches(text, BEFORE_FORM, numbers)) {
		account->lost_before = numbers[0];
	} else if (form_matches(text, KERNEL_FORM, numbers)) {
		memcpy(account->kernel, numbers, sizeof(account->kernel));
	} else if (form_matches(text, SPE_FORM, numbers)) {
		account->has_spe = true;
		memcpy(account->spe, numbers, sizeof(account->spe));
	} else if (form_matches(text, SPAN_FORM, numbers)) {
		account->start = numbers[0];
		account->end = numbers[1];
	} else if (form_matches(text, PERIODS_FORM, numbers)) {
		account->shortest_period = numbers[0];
		account->longest_period = numbers[1];
	} else if (form_matches(text, LEFT_OUT_FORM, numbers)) {
		account->files_left_out = numbers[0];
	} else if (form_matches(text, DOWNLOAD_FORM, numbers)) {
		account->files_left_out = numbers[1];
	} else if (text_starts_with(text, REASON_PREFIX)) {
		reason_add(account, text + strlen(REASON_PREFIX));
	} else {
		return samples_parse(account, text);
	}
	return true;
}

bool account_parse(struct account *account, const char *comment)
{
	struct account parsed = { 0 };
	/*
	 * A file can repeat one long string as a million comments, so the work for each is bounded.
	 */
	size_t limit = strlen(REASON_PREFIX) + ACCOUNT_REASON_SIZE;

	if (strnlen(comment, limit) == limit || !comment_parse(&parsed, comment))
		return false;
	account_add(account, &parsed);
	return true;
}

static void time_print(uint64_t time, FILE *out)
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm date;
	char text[32];

	strftime(text, sizeof(text), DATE_FORMAT, gmtime_r(&seconds, &date));
	fprintf(out, "%s%03" PRIu64 "Z", text, time / MILLISECOND % 1000);
}

static void form_print(const char *prefix, const char *form, const uint64_t *numbers, FILE *out)
{
	fputs(prefix, out);
	for (; *form; form++) {
		if (*form == '#')
			fprintf(out, "%" PRIu64, *numbers++);
		else if (*form == '@')
			time_print(*numbers++, out);
		else
			putc(*form, out);
	}
}

void account_print_samples(const struct account *account, const char *prefix, FILE *out)
{
	if (account->has_samples) {
		form_print(prefix, SAMPLES_FORM, (uint64_t[]){ account->taken, account->written },
			   out);
		for (size_t i = 0; i < ACCOUNT_LOSS_COUNT; i++) {
			if (account->lost[i] || i == ACCOUNT_RING_FULL)
				form_print("", loss_forms[i], &account->lost[i], out);
		}
		putc('\n', out);
	}
	if (account->throttles || account->mapping_records_lost || account->tasks_missed)
		form_print(prefix, KERNEL_FORM "\n", account->kernel, out);
	if (account->lost_before)
		form_print(prefix, BEFORE_FORM "\n", &account->lost_before, out);
	if (account->has_spe)
		form_print(prefix, SPE_FORM "\n", account->spe, out);
}

void account_print(const struct account *account, const char *prefix, FILE *out)
{
	account_print_samples(account, prefix, out);
	if (account->start)
		form_print(prefix, SPAN_FORM "\n", (uint64_t[]){ account->start, account->end },
			   out);
	if (account->shortest_period != account->longest_period)
		form_print(prefix, PERIODS_FORM "\n",
			   (uint64_t[]){ account->shortest_period, account->longest_period }, out);
	if (account->files_left_out)
		form_print(prefix, LEFT_OUT_FORM "\n", &account->files_left_out, out);
	for (size_t i = 0; i < account->reason_count; i++)
		fprintf(out, "%s" REASON_PREFIX "%s\n", prefix, account->reasons[i]);
}
