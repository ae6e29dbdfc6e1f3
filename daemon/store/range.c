#include "daemon/store/range.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/profile/activity.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/thin.h"
#include "daemon/profile/times.h"
#include "daemon/profile/waits.h"

/* In a sum that is thinned out. A browser draws this many stacks within two seconds. */
#define MAX_RECORDS 160000

bool range_overlaps(struct store_span span, uint64_t since, uint64_t until)
{
	return MAX(span.end, span.start + 1) > since && (span.start < until || span.start == since);
}

void range_trim_losses(struct profile *profile, uint64_t since)
{
	/* A range may be given by a file's name, which has the date in whole milliseconds. */
	if (since && (uint64_t)profile->time / MILLISECOND * MILLISECOND <= since)
		profile->account.lost_before = 0;
}

/* Tells whether an end of the range lies inside @span. */
static bool range_divides(struct store_span span, uint64_t since, uint64_t until)
{
	return since < until && (since > span.start || until < span.end);
}

void range_cut(struct profile **profile, struct store_span span, uint64_t since, uint64_t until,
	       struct uncut_profiles *uncut)
{
	if (!range_divides(span, since, until))
		return;
	/*
	 * A file's name has whole milliseconds, so its last sample may lie just after its span. No
	 * other range would look for that sample in this file.
	 */
	if ((*profile)->times.state == TIMES_KNOWN) {
		profile_cut(profile, since > span.start ? since : 0,
			    until < span.end ? until : UINT64_MAX);
	} else if (intern_count(&(*profile)->samples)) {
		uncut->start = uncut->count++ ? MIN(uncut->start, span.start) : span.start;
		uncut->end = MAX(uncut->end, span.end);
	}
}

void uncut_profiles_note(const struct uncut_profiles *uncut, struct profile *sum)
{
	if (!uncut->count)
		return;

	scoped_free char *span = span_describe(uncut->start, uncut->end);
	scoped_free char *text = string_format(
		"The input lacks the times of samples, so whole profiles were taken%s%s",
		span ? ", which cover " : "", span ?: "");

	profile_add_caution(sum, text);
}

void range_sum_reset(struct range_sum *sum)
{
	profile_replace(&sum->profile, profile_new());
	sum->file_count = 0;
	sum->sample_count = sum->thinning_variance = 0;
	sum->uncut = (struct uncut_profiles){ 0 };
}

static void file_leave_out(struct range_sum *sum, const char *name, int error)
{
	account_leave_out(&sum->profile->account, name, error_message(error));
	log_warning("cannot read %s in the store: %s; it is left out", name, error_message(error));
}

static void profile_sum(struct range_sum *sum, const struct profile *profile, const char *name)
{
	int r = profile_merge_reduced(sum->profile, profile, sum->kept);

	if (r < 0)
		file_leave_out(sum, name, r);
	sum->file_count += r == 0;
	if (sum->thins && intern_count(&sum->profile->samples) > MAX_RECORDS) {
		profile_thin_out(&sum->profile, MAX_RECORDS / 2);
		sum->thinning_variance += profile_thinning_variance(sum->profile);
	}
}

static void activity_add(struct range_sum *sum, const struct profile *profile, const char *name)
{
	scoped(profile_drop) struct profile *activity = profile_activity(
		profile, (struct activity_slots){ sum->since, sum->until, sum->activity_step });

	profile_sum(sum, activity, name);
}

int range_sum_add_profile(struct range_sum *sum, struct profile **profile, struct store_span span,
			  const char *name)
{
	if ((*profile)->times.state == TIMES_DAMAGED)
		log_warning(
			"the times of the samples in %s %s, so only its sums are used; check the disk",
			name, (*profile)->times.damage);
	range_trim_losses(*profile, sum->since);
	if (sum->activity_step) {
		activity_add(sum, *profile, name);
		return 0;
	}
	if (sum->activity)
		activity_add(sum->activity, *profile, name);
	range_cut(profile, span, sum->since, sum->until, &sum->uncut);
	if (!sum->keeps_times)
		profile_drop_times(*profile, sum->thins ? TIMES_TOO_MANY : TIMES_UNKNOWN);
	if (sum->thins) {
		sum->sample_count += (double)profile_sample_count(*profile);
		sum->thinning_variance += profile_thinning_variance(*profile);
	}
	profile_match_waits(profile, sum->profile);
	profile_match_waits(&sum->profile, *profile);

	int r = profile_filter(profile, sum->filter, NULL);

	if (r < 0)
		return error_set(EINVAL, "%s", error_message(r));
	profile_sum(sum, *profile, name);
	return 0;
}

int range_sum_add(struct range_sum *sum, struct store_reader reader, const struct store_file *file)
{
	scoped(profile_drop) struct profile *profile = NULL;
	int r = store_read(reader, file->name, &profile);

	if (r == 0)
		return range_sum_add_profile(sum, &profile, file->span, file->name);
	if (r != -ENOENT)
		file_leave_out(sum, file->name, r);
	return 0;
}
