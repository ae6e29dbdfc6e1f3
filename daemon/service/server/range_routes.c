#include "daemon/service/server/range_routes.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/profile/comparison.h"
#include "daemon/profile/difference.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/waits.h"
#include "daemon/service/server/activity_route.h"
#include "daemon/service/server/query.h"
#include "daemon/service/server/range_merge.h"
#include "daemon/views/alignment.h"
#include "daemon/views/flamegraph.h"

#define MAX_QUERIES 4
/* A sum with more samples than this has no times. They take 32 MB. */
#define MAX_QUERY_TIMES 2000000
#define TASK_IDS_NOTE                                                                              \
	"process and thread ids are left out, as this range has too many; ask for less time to see them"
#define SUMMARIES_NOTE                                                                             \
	"this range comes from summaries; select less time for process ids and a timeline"

struct range {
	const struct request *request;
	struct query query;
	struct store_view view;
	struct range_merge current, base;
	bool uses_summaries;
};

static void range_deinit(struct range *range)
{
	filter_deinit(&range->query.filter);
	range_merge_deinit(&range->current);
	range_merge_deinit(&range->base);
	store_view_close(&range->view);
}

static const char *range_note(const struct range *range)
{
	if (range->uses_summaries)
		return SUMMARIES_NOTE;
	return range->current.lacks_task_ids || range->base.lacks_task_ids ? TASK_IDS_NOTE : NULL;
}

static bool selects_tasks(const struct filter *filter)
{
	array_for_each(condition, &filter->labels) {
		if (!strcmp(condition->key, "pid") || !strcmp(condition->key, "tid"))
			return true;
	}
	return false;
}

/* Both sides of a difference are read in the same way, so that they have the same labels. */
static bool summaries_choose(const struct range *range, bool is_page)
{
	const struct query *query = &range->query;

	if (selects_tasks(&query->filter) || query->summaries == SUMMARIES_NO)
		return false;
	return query->summaries == SUMMARIES_YES ||
	       (is_page && (range_is_long(&range->view, query->since, query->until) ||
			    (query->has_base &&
			     range_is_long(&range->view, query->base_since, query->base_until))));
}

static struct range_merge side_make(struct range *range, bool is_page, uint64_t since,
				    uint64_t until)
{
	struct copy_options kept = { .max_times = MAX_QUERY_TIMES };

	if (is_page || range->uses_summaries) {
		kept.label_keys =
			range->uses_summaries ? summary_label_keys : flamegraph_label_keys;
		kept.detail = DETAIL_LINES;
	}
	return (struct range_merge){
		.request = range->request,
		.view = &range->view,
		.levels = range->uses_summaries ? SUMMARY_LEVELS : 0,
		.sum = { since, until,
			 .keeps_times = !range->uses_summaries && !range->query.has_base,
			 .thins = range->uses_summaries, .filter = &range->query.filter,
			 .kept = kept },
	};
}

static int base_subtract(struct range *range)
{
	struct profile **profile = &range->current.sum.profile, **base = &range->base.sum.profile;

	profile_match_waits(profile, *base);
	profile_match_waits(base, *profile);

	int r = profile_subtract(*profile, *base);

	if (r < 0)
		return error_set(EINVAL, "cannot compare with the base: %s; choose another range",
				 error_message(r));

	struct comparison comparison = profile_comparison(*profile);

	comparison.count_of_sample = (struct totals){ range_sum_count_of_draw(&range->current.sum),
						      range_sum_count_of_draw(&range->base.sum) };
	profile_set_comparison(*profile, comparison);
	/* A side that covers no time has no samples, and the answer says so. */
	profile_scale_per_second(*profile, NULL, false);
	profile_free(take(*base));
	profile_align(profile, true);
	return 0;
}

static int range_sum(struct range *range, bool is_page)
{
	const struct query *query = &range->query;
	uint64_t last = query->has_base && query->base_until > query->until ? query->base_until
									    : query->until;
	int r = store_view_open(&range->view, range->request, last);

	if (r < 0)
		return r;
	range->uses_summaries = summaries_choose(range, is_page);
	range->current = side_make(range, is_page, query->since, query->until);
	r = range_merge_run(&range->current, NULL);
	if (r < 0 || !query->has_base)
		return r;
	range->base = side_make(range, is_page, query->base_since, query->base_until);
	r = range_merge_run(&range->base, &range->current);
	return r < 0 ? r : base_subtract(range);
}

static struct reply pprof_render(struct range *range)
{
	struct profile *profile = range->current.sum.profile;

	if (!range->current.sum.file_count && profile->account.reason_count)
		return reply_line(
			500,
			"no profile of that time can be read (%s); check the disk, or ask for another time",
			profile->account.reasons[0]);
	if (!range->current.sum.file_count)
		return reply_line(
			404, "no profile is stored for that time; widen it with since and until");
	if (range->query.has_base && !range->base.sum.file_count)
		return reply_line(
			404,
			"no profile is stored for the base's time; widen it with base_since and base_until");
	if (range_note(range))
		profile_add_comment(profile, range_note(range));

	int file = pprof_write_memfd(profile);

	if (file < 0)
		return reply_line(503, "out of memory or descriptors; try again");
	return (struct reply){ 200, PPROF_TYPE, NULL, file };
}

static struct reply flamegraph_render(struct range *range)
{
	struct profile *profile = range->current.sum.profile;
	char host[HOST_NAME_MAX + 1] = "";
	struct store_span stored = store_view_span(&range->view, range->request);
	struct flamegraph_range times = { .since = range->query.since,
					  .until = range->query.until,
					  .first = stored.start,
					  .last = stored.end };

	if (range->query.has_base) {
		times.base_since = range->query.base_since;
		times.base_until = range->query.base_until;
	}

	struct flamegraph_options options = {
		.title = host,
		.note = range_note(range),
		.range = &times,
		.has_base = range->query.has_base,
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

static struct reply range_answer(const struct request *request, bool is_page)
{
	scoped(range_deinit) struct range range = { .request = request };
	int r = query_parse(&range.query, request, QUERY_OF_STACKS);

	if (r == 0)
		r = range_sum(&range, is_page);
	if (r < 0)
		return query_refusal(r);
	return is_page ? flamegraph_render(&range) : pprof_render(&range);
}

static struct reply pprof_answer(const struct request *request)
{
	return range_answer(request, false);
}

static struct reply flamegraph_answer(const struct request *request)
{
	return range_answer(request, true);
}

static struct reply answer_if_room(const struct request *request,
				   struct reply (*answer)(const struct request *request))
{
	static _Atomic int queries;
	struct reply reply =
		++queries > MAX_QUERIES
			? reply_line(503, "%d ranges are being merged already; try again",
				     MAX_QUERIES)
			: answer(request);

	queries--;
	return reply;
}

struct reply range_reply(const struct request *request)
{
	return answer_if_room(request, pprof_answer);
}

struct reply flamegraph_reply(const struct request *request)
{
	return answer_if_room(request, flamegraph_answer);
}

struct reply activity_reply(const struct request *request)
{
	return answer_if_room(request, activity_answer);
}
