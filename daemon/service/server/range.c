/*
 * /profile and /: a stored time range, merged and filtered, as pprof or as the flame graph's page.
 *
 * Queries take turns, one file at a time. So a long one only slows the others down, merging never
 * takes more than one CPU from capture, and only one decoded file is in memory. The sums are
 * bounded too: one query at a time may grow beyond SMALL_MERGED_MIB, and then up to MAX_MERGED_MIB.
 */
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/base/error.h"
#include "daemon/base/log.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/profile/merge.h"
#include "daemon/service/server/fair_lock.h"
#include "daemon/service/server/query.h"
#include "daemon/service/sizes.h"
#include "daemon/store/store.h"
#include "daemon/store/store_name.h"
#include "daemon/views/flamegraph.h"

#define MAX_QUERIES 4
#define SMALL_MERGED_MIB 48
#define MAX_MERGED_MIB 192
#define WAIT_MILLISECONDS 100
#define TASK_IDS_NOTE                                                                              \
	"process and thread ids are left out, as this range has too many; ask for less time to see them"

static struct turns turns = TURNS_INITIALIZER;
static pthread_mutex_t large_query = PTHREAD_MUTEX_INITIALIZER;

struct range {
	const struct request *request;
	struct query query;
	struct copy_options kept;
	bool is_large; /* it holds `large_query` */
	bool lacks_task_ids;

	struct profile *merged;
	size_t files; /* those that were merged */
	uint64_t store_start, store_end;
};

static void range_drop(struct range *range)
{
	query_deinit(&range->query);
	profile_free(range->merged);
	malloc_trim(0);
	if (range->is_large)
		pthread_mutex_unlock(&large_query);
}

/* A file that cannot be read is left out and named: the others still answer the question. */
static int file_merge(struct range *range, const struct store_file *file)
{
	scoped(profile_drop) struct profile *profile = NULL;
	int r = store_read(range->request->site->folder, file->name, &profile);

	if (r == 0 && profile_filter(&profile, &range->query.filter) < 0)
		return error_set(EINVAL, "%s", error_message(-E2BIG));
	/* What was lost before this file was then lost before the range, too. */
	if (r == 0 && file->span.start <= range->query.since)
		profile->account.lost_before = 0;
	if (r == 0)
		r = profile_merge_reduced(range->merged, profile, range->kept);
	range->files += r == 0;
	if (r < 0 && r != -ENOENT) {
		account_leave_out(&range->merged->account, file->name, error_message(r));
		log_warning("cannot read %s in the store: %s; it is left out", file->name,
			    error_message(r));
	}
	return 0;
}

static int client_await(struct range *range, int milliseconds)
{
	struct pollfd client = { .fd = range->request->socket, .events = POLLRDHUP };

	if (poll(&client, 1, milliseconds) > 0)
		return error_set(EINVAL, "the client has left; keep the connection open");
	return 0;
}

/* Waits until the sum may take the memory that it now has. */
static int memory_claim(struct range *range)
{
	size_t bytes = profile_bytes(range->merged);

	if (bytes > (size_t)MAX_MERGED_MIB << 20)
		return -E2BIG;
	while (!range->is_large && bytes > (size_t)SMALL_MERGED_MIB << 20) {
		range->is_large = !pthread_mutex_trylock(&large_query);
		if (!range->is_large && client_await(range, WAIT_MILLISECONDS) < 0)
			return -EINVAL;
	}
	return 0;
}

static bool is_in_range(struct store_span span, const struct query *query)
{
	return span.end > query->since && (span.start < query->until || span.start == query->since);
}

/* Starts the sum afresh. -E2BIG comes without a message. */
static int files_merge(struct range *range, const struct store_files *files)
{
	profile_free(take_replacing(range->merged, profile_new()));
	range->files = 0;
	array_for_each(file, files) {
		if (!is_in_range(file->span, &range->query))
			continue;
		turn_take(&turns);

		int r = client_await(range, 0) ?: file_merge(range, file);

		turn_end(&turns);
		r = r ?: memory_claim(range);
		if (r < 0)
			return r;
	}
	return 0;
}

/* On a build host every minute brings new pids, and with them new samples for the same stacks. */
static int files_merge_without_task_ids(struct range *range, const struct store_files *files)
{
	const char *const *all = range->kept.label_keys ?: query_label_keys;
	scoped_free ARRAY(const char *) keys = { 0 };

	for (const char *const *key = all; *key; key++) {
		if (strcmp(*key, "pid") != 0 && strcmp(*key, "tid") != 0)
			array_append(&keys, *key);
	}
	array_append(&keys, NULL);
	range->kept.label_keys = keys.items;
	range->lacks_task_ids = true;

	int r = files_merge(range, files);

	range->kept.label_keys = all;
	return r;
}

static int range_merge(struct range *range)
{
	scoped_free struct store_files files = { 0 };
	int r = store_files_list(range->request->site->folder, 0, UINT64_MAX, &files);

	if (r < 0)
		return error_set(EIO, "cannot list the store: %s; check its permissions",
				 strerrordesc_np(-r));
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
	const struct account *account = &range->merged->account;

	if (!range->files && account->reason_count)
		return reply_line(
			500,
			"no profile of that time can be read (%s); check the disk, or ask for another time",
			account->reasons[0]);
	if (!range->files)
		return reply_line(
			404,
			"no profile is stored for that time; widen it with since and until, or wait for the interval to end");
	if (range->lacks_task_ids)
		profile_add_comment(range->merged, TASK_IDS_NOTE);

	scoped_fd file = memfd_create("unspool-range", MFD_CLOEXEC);

	if (file < 0 || pprof_write(range->merged, file) < 0)
		return reply_line(503, "out of memory or descriptors; try again");
	return (struct reply){ 200, PPROF_TYPE, NULL, take_fd(file) };
}

static struct reply page_render(struct range *range)
{
	struct profile *profile = range->merged;
	char host[HOST_NAME_MAX + 1] = "";
	struct flamegraph_range times = { .since = range->query.since,
					  .until = range->query.until,
					  .first = range->store_start,
					  .last = range->store_end };
	struct flamegraph_options options = { .title = host,
					      .note = range->lacks_task_ids ? TASK_IDS_NOTE : NULL,
					      .range = &times };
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
	scoped(range_drop) struct range range = { .request = request, .kept = kept };
	int r = query_parse(&range.query, request) ?: range_merge(&range);

	if (r < 0)
		return reply_line(r == -E2BIG ? 422
				  : r == -EIO ? 500
					      : 400,
				  "%s", error_message(r));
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

struct reply page_reply(const struct request *request)
{
	return answer_if_room(request, (struct copy_options){ flamegraph_label_keys, DETAIL_LINES },
			      page_render);
}
