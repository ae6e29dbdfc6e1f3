#include "daemon/service/server/range_routes.h"

#include <malloc.h>
#include <poll.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/service/server/broker_client.h"
#include "daemon/service/server/fair_lock.h"
#include "daemon/service/server/query.h"
#include "daemon/store/range.h"
#include "daemon/views/flamegraph.h"

#define MAX_QUERIES 4
#define SMALL_MERGED_MIB 48
#define MAX_MERGED_MIB 192
#define WAIT_MILLISECONDS 100
#define TASK_IDS_NOTE                                                                              \
	"process and thread ids are left out, as this range has too many; ask for less time to see them"

static struct fair_lock merging = FAIR_LOCK_INITIALIZER;
static pthread_mutex_t large_query = PTHREAD_MUTEX_INITIALIZER;

struct range {
	const struct request *request;
	struct query query;
	bool is_large; /* the query holds `large_query` */
	bool lacks_task_ids;

	struct range_sum sum;
	uint64_t store_start, store_end;
};

static void range_drop(struct range *range)
{
	filter_deinit(&range->query.filter);
	profile_free(range->sum.profile);
	malloc_trim(0);
	if (range->is_large)
		pthread_mutex_unlock(&large_query);
}

/* Waits that long, and fails as soon as the client has left. */
static int client_check(struct range *range, int milliseconds)
{
	struct pollfd client = { .fd = range->request->socket, .events = POLLRDHUP };

	if (poll(&client, 1, milliseconds) > 0)
		return error_set(EINVAL, "the client has left; keep the connection open");
	return 0;
}

/* Estimates the memory that a profile takes. Its encoding is smaller. */
static size_t profile_bytes(const struct profile *profile)
{
	return intern_bytes(&profile->samples, 64) + intern_bytes(&profile->locations, 32) +
	       intern_bytes(&profile->functions, 32) + intern_bytes(&profile->mappings, 32) +
	       intern_bytes(&profile->strings, 32) + intern_bytes(&profile->label_sets, 32);
}

/* Waits until the sum is allowed the memory that it now takes. */
static int memory_claim(struct range *range)
{
	size_t bytes = profile_bytes(range->sum.profile);

	if (bytes > (size_t)MAX_MERGED_MIB << 20)
		return -E2BIG;
	while (!range->is_large && bytes > (size_t)SMALL_MERGED_MIB << 20) {
		range->is_large = !pthread_mutex_trylock(&large_query);
		if (!range->is_large && client_check(range, WAIT_MILLISECONDS) < 0)
			return -EINVAL;
	}
	return 0;
}

/* Starts the sum afresh. -E2BIG comes without a message. */
static int files_merge(struct range *range, const struct store_files *files)
{
	profile_free(take_replacing(range->sum.profile, profile_new()));
	range->sum.file_count = 0;
	range->sum.uncut = (struct uncut_profiles){ 0 };
	array_for_each(file, files) {
		if (!range_overlaps(file->span, range->query.since, range->query.until))
			continue;
		fair_lock_acquire(&merging);

		int r = client_check(range, 0);

		if (r == 0)
			r = range_sum_add(&range->sum, broker_reader, file);
		fair_lock_release(&merging);
		if (r == 0)
			r = memory_claim(range);
		if (r < 0)
			return r;
	}
	return 0;
}

/* On a build host every minute brings new pids, and so new records for the same stacks. */
static int files_merge_without_task_ids(struct range *range, const struct store_files *files)
{
	const char *const *all = range->sum.kept.label_keys ?: query_label_keys;
	scoped_free ARRAY(const char *) keys = { 0 };

	for (const char *const *key = all; *key; key++) {
		if (strcmp(*key, "pid") != 0 && strcmp(*key, "tid") != 0)
			array_append(&keys, *key);
	}
	array_append(&keys, NULL);
	range->sum.kept.label_keys = keys.items;
	range->lacks_task_ids = true;

	int r = files_merge(range, files);

	range->sum.kept.label_keys = all;
	return r;
}

static int range_merge(struct range *range)
{
	scoped_free struct store_files files = { 0 };
	int r = store_files_list(broker_reader, &files);

	if (r < 0)
		return error_set(EIO, "cannot list the store: %s; check its permissions",
				 strerrordesc_np(-r));
	range->sum.since = range->query.since;
	range->sum.until = range->query.until;
	range->sum.filter = &range->query.filter;
	if (files.count) {
		range->store_start = files.items[0].span.start;
		range->store_end = files.items[files.count - 1].span.end;
	}
	r = files_merge(range, &files);
	if (r == -E2BIG)
		r = files_merge_without_task_ids(range, &files);
	if (r == -E2BIG)
		return error_set(
			E2BIG,
			"the range takes more than %d MB; ask for less time, add a filter, or run `unspool report` on the store",
			MAX_MERGED_MIB);
	return r;
}

static struct reply pprof_render(struct range *range)
{
	const struct account *account = &range->sum.profile->account;

	if (!range->sum.file_count && account->reason_count)
		return reply_line(
			500,
			"no profile of that time can be read (%s); check the disk, or ask for another time",
			account->reasons[0]);
	if (!range->sum.file_count)
		return reply_line(
			404,
			"no profile is stored for that time; widen it with since and until, or wait for the interval to end");
	if (range->lacks_task_ids)
		profile_add_comment(range->sum.profile, TASK_IDS_NOTE);

	int file = pprof_write_memfd(range->sum.profile);

	if (file < 0)
		return reply_line(503, "out of memory or descriptors; try again");
	return (struct reply){ 200, PPROF_TYPE, NULL, file };
}

static struct reply flamegraph_render(struct range *range)
{
	struct profile *profile = range->sum.profile;
	char host[HOST_NAME_MAX + 1] = "";
	struct flamegraph_range times = { .since = range->query.since,
					  .until = range->query.until,
					  .first = range->store_start,
					  .last = range->store_end };
	struct flamegraph_options options = {
		.title = host,
		.note = range->lacks_task_ids ? TASK_IDS_NOTE : NULL,
		.range = &times,
		.shows_interpreter = range->query.filter.patterns[PATTERN_SHOW] != NULL
	};
	scoped_free char *text = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	gethostname(host, sizeof(host) - 1);
	if (!profile->sample_types.count)
		array_append(&profile->sample_types,
			     (struct value_type){ profile_add_string(profile, "samples"),
						  profile_add_string(profile, "count") });

	int r = flamegraph_write(profile, &options, out);

	fclose(out);
	if (r < 0)
		return reply_line(422, "%s", error_message(r));
	return (struct reply){ 200, "text/html; charset=utf-8", take(text), -1 };
}

static struct reply range_answer(const struct request *request, struct copy_options kept,
				 struct reply (*render)(struct range *range))
{
	scoped(range_drop) struct range range = { .request = request, .sum.kept = kept };
	int r = query_parse(&range.query, request);

	if (r < 0)
		return reply_line(400, "%s", error_message(r));
	r = range_merge(&range);
	if (r < 0)
		return reply_line(r == -E2BIG ? 422
				  : r == -EIO ? 500
					      : 400,
				  "%s", error_message(r));
	uncut_profiles_note(&range.sum.uncut, range.sum.profile);
	return render(&range);
}

static struct reply answer_if_room(const struct request *request, struct copy_options kept,
				   struct reply (*render)(struct range *range))
{
	static _Atomic int queries;
	struct reply reply =
		++queries > MAX_QUERIES
			? reply_line(503, "%d ranges are being merged already; try again",
				     MAX_QUERIES)
			: range_answer(request, kept, render);

	queries--;
	return reply;
}

struct reply range_reply(const struct request *request)
{
	return answer_if_room(request, (struct copy_options){ 0 }, pprof_render);
}

struct reply flamegraph_reply(const struct request *request)
{
	return answer_if_room(
		request, (struct copy_options){ flamegraph_label_keys, .detail = DETAIL_LINES },
		flamegraph_render);
}
