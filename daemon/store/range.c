#include "daemon/store/range.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/waits.h"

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

int range_sum_add(struct range_sum *sum, struct store_reader reader, const struct store_file *file)
{
	scoped(profile_drop) struct profile *profile = NULL;
	int r = store_read(reader, file->name, &profile);

	if (r == 0) {
		profile_match_waits(&profile, sum->profile);
		profile_match_waits(&sum->profile, profile);
		r = profile_filter(&profile, sum->filter, NULL);
		if (r < 0)
			return error_set(EINVAL, "%s", error_message(r));
		range_trim_losses(profile, sum->since);
		r = profile_merge_reduced(sum->profile, profile, sum->kept);
	}
	if (r == 0) {
		sum->file_count++;
	} else if (r != -ENOENT) {
		account_leave_out(&sum->profile->account, file->name, error_message(r));
		log_warning("cannot read %s in the store: %s; it is left out", file->name,
			    error_message(r));
	}
	return 0;
}
