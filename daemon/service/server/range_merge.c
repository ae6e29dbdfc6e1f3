#include "daemon/service/server/range_merge.h"

#include <malloc.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/base/error.h"
#include "daemon/profile/notices.h"
#include "daemon/service/server/broker_client.h"
#include "daemon/service/server/fair_lock.h"
#include "daemon/service/server/query.h"
#include "daemon/service/server/summarizer.h"

#define SMALL_MERGED_MIB 48
#define MAX_MERGED_MIB 192
#define WAIT_MILLISECONDS 100
#define LONG_RANGE_BYTES (6 << 20)
/* Opening a profile costs about as much as reading this many more bytes of it. */
#define BYTES_FOR_OPENING 4096

static struct fair_lock merging = FAIR_LOCK_INITIALIZER;
static pthread_mutex_t large_query = PTHREAD_MUTEX_INITIALIZER;

bool range_is_long(const struct store_view *view, uint64_t since, uint64_t until)
{
	uint64_t bytes = 0;
	struct stat status;

	array_for_each(file, &view->listing.files) {
		if (!range_overlaps(file->span, since, until))
			continue;

		scoped_fd fd = broker_reader.open(broker_reader.folder, file->name);

		bytes += BYTES_FOR_OPENING + (fd >= 0 && !fstat(fd, &status) ? status.st_size : 0);
		if (bytes > LONG_RANGE_BYTES)
			return true;
	}
	return false;
}

void range_merge_deinit(struct range_merge *merge)
{
	profile_free(merge->sum.profile);
	malloc_trim(0);
	if (merge->is_large)
		pthread_mutex_unlock(&large_query);
}

/* Waits that long, and fails as soon as the client has left. */
static int client_check(const struct range_merge *merge, int milliseconds)
{
	struct pollfd client = { .fd = merge->request->socket, .events = POLLRDHUP };

	if (poll(&client, 1, milliseconds) > 0)
		return error_set(EINVAL, "the client has left; keep the connection open");
	return 0;
}

/* Estimates the memory that a profile takes. Its encoding is smaller. */
static size_t profile_bytes(const struct profile *profile)
{
	return intern_bytes(&profile->samples, 64) + intern_bytes(&profile->locations, 32) +
	       intern_bytes(&profile->functions, 32) + intern_bytes(&profile->mappings, 32) +
	       intern_bytes(&profile->strings, 32) + intern_bytes(&profile->label_sets, 32) +
	       intern_bytes(&profile->times.weights, 32) +
	       profile->times.list.count * sizeof(struct sample_time);
}

struct progress {
	struct range_merge *merge;
	size_t other_bytes;
};

/* Waits until the sum is allowed the memory that it now takes. -E2BIG comes without a message. */
static int memory_claim(const struct progress *progress)
{
	struct range_merge *merge = progress->merge;
	size_t bytes = profile_bytes(merge->sum.profile) + progress->other_bytes;

	if (bytes > (size_t)MAX_MERGED_MIB << 20)
		return -E2BIG;
	while (!merge->is_large && bytes > (size_t)SMALL_MERGED_MIB << 20) {
		merge->is_large = !pthread_mutex_trylock(&large_query);
		if (!merge->is_large && client_check(merge, WAIT_MILLISECONDS) < 0)
			return -EINVAL;
	}
	return 0;
}

static int turn_take(void *progress)
{
	fair_lock_acquire(&merging);
	return client_check(((struct progress *)progress)->merge, 0);
}

static int turn_end(void *progress, int result)
{
	fair_lock_release(&merging);
	return result == 0 ? memory_claim(progress) : result;
}

static int open_interval_add(struct range_merge *merge)
{
	const struct store_view *view = merge->view;
	struct range_sum *sum = &merge->sum;
	scoped(profile_drop) struct profile *profile = NULL;

	if (!view->has_open || !range_overlaps(view->open_span, sum->since, sum->until) ||
	    store_view_read_open(view, &profile) < 0)
		return 0;

	/* The last moments are left out, as a later query could find more samples in them. */
	uint64_t until = take_replacing(sum->until, MIN(sum->until, view->open_span.end));
	int r = range_sum_add_profile(sum, &profile,
				      (struct store_span){ view->open_span.start, UINT64_MAX },
				      "the open interval");

	sum->until = until;
	return r;
}

/* Starts the sum afresh. */
static int files_merge(struct progress *progress)
{
	struct range_merge *merge = progress->merge;
	struct range_walk walk = {
		.reader = broker_reader,
		.listing = &merge->view->listing,
		.kind = merge->sum.activity_step ? SUMMARY_ACTIVITY : SUMMARY_STACKS,
		.levels = merge->levels,
		.before_file = turn_take,
		.after_file = turn_end,
		.discard = summarizer_discard,
		.context = progress,
	};

	range_sum_reset(&merge->sum);

	int r = range_walk(&walk, &merge->sum);

	return r < 0 ? r : open_interval_add(merge);
}

/* On a build host every minute brings new pids, and so new records for the same stacks. */
static int files_merge_without_task_ids(struct progress *progress)
{
	struct range_merge *merge = progress->merge;
	const char *const *all = merge->sum.kept.label_keys ?: query_label_keys;
	scoped_free ARRAY(const char *) keys = { 0 };

	for (const char *const *key = all; *key; key++) {
		if (strcmp(*key, "pid") != 0 && strcmp(*key, "tid") != 0)
			array_append(&keys, *key);
	}
	array_append(&keys, NULL);
	merge->sum.kept.label_keys = keys.items;
	merge->lacks_task_ids = true;

	int r = files_merge(progress);

	merge->sum.kept.label_keys = all;
	return r;
}

int range_merge_run(struct range_merge *merge, struct range_merge *other)
{
	struct progress progress = { merge, other ? profile_bytes(other->sum.profile) : 0 };

	merge->is_large = other && take_replacing(other->is_large, false);

	int r = files_merge(&progress);

	if (r == -E2BIG)
		r = files_merge_without_task_ids(&progress);
	if (r == -E2BIG)
		return error_set(
			E2BIG,
			"the range takes more than %d MB; ask for less time, add a filter, or run `unspool report` on the store",
			MAX_MERGED_MIB);
	if (r < 0)
		return r;
	uncut_profiles_note(&merge->sum.uncut, merge->sum.profile);
	if (merge->view->missing)
		profile_add_caution(merge->sum.profile, merge->view->missing);
	return 0;
}
