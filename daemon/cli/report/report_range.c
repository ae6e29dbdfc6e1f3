#include "daemon/cli/report/report_range.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/base/error.h"
#include "daemon/profile/times.h"

struct file_identity {
	uint64_t device, inode;
};

static bool identity_find(const char *path, struct file_identity *identity)
{
	struct stat status;

	if (!strcmp(path, "-") || stat(path, &status) < 0)
		return false;
	*identity = (struct file_identity){ status.st_dev, status.st_ino };
	return true;
}

struct report_range report_range_make(const struct report_sources *own,
				      const struct report_sources *other_side)
{
	struct report_range range = { *own, *other_side, .start = UINT64_MAX };
	struct file_identity identity;

	if (!sources_have_range(own) && !sources_have_range(other_side))
		return range;
	array_for_each(path, &other_side->paths) {
		if (identity_find(*path, &identity))
			intern_add(&range.other_files, &identity, sizeof(identity));
	}
	return range;
}

void report_range_deinit(struct report_range *range)
{
	intern_deinit(&range->other_files);
}

static bool has_offset(const struct report_sources *sources)
{
	return sources->since_is_offset || sources->until_is_offset;
}

bool report_range_needs_start(const struct report_range *range)
{
	return has_offset(&range->own) ||
	       (has_offset(&range->other_side) && intern_count(&range->other_files));
}

void report_range_note_start(struct report_range *range, int64_t start)
{
	if (start > 0)
		range->start = MIN(range->start, (uint64_t)start);
}

static void offsets_resolve(struct report_sources *sources, uint64_t start)
{
	if (take_replacing(sources->since_is_offset, false))
		sources->since += start;
	if (take_replacing(sources->until_is_offset, false))
		sources->until += start;
}

int report_range_resolve(struct report_range *range)
{
	const char *prefix = range->own.range.prefix;

	if (range->start == UINT64_MAX)
		range->start = 0;
	if (range->own.until_is_offset && !range->own.until)
		return error_set(EINVAL, "%suntil is the start of the input; give a later time",
				 prefix);
	offsets_resolve(&range->own, range->start);
	offsets_resolve(&range->other_side, range->start);
	if (range->own.since < range->own.until)
		return 0;
	return error_set(EINVAL, "%ssince is not before %suntil; swap them", prefix, prefix);
}

void report_range_begin_path(struct report_range *range, const char *path)
{
	struct file_identity identity;
	uint32_t id;

	range->is_shared = identity_find(path, &identity) &&
			   intern_find(&range->other_files, &identity, sizeof(identity), &id);
}

static bool overlaps(struct store_span span, const struct report_sources *sources)
{
	return range_overlaps(span, sources->since, sources->until);
}

bool report_range_overlaps(const struct report_range *range, struct store_span span)
{
	return overlaps(span, &range->own);
}

/*
 * A profile without times cannot be divided. One that reaches from one side's range of time into
 * the other's is a mixture of the two, and belongs to neither.
 */
static bool side_accepts(struct report_range *range, struct store_span span, bool has_times)
{
	const struct report_sources *own = &range->own, *other = &range->other_side;
	uint64_t since = MAX(own->since, other->since), until = MIN(own->until, other->until);

	if (!range->is_shared || !overlaps(span, other))
		return true;
	if (since < until) {
		range->shared.on_both_sides += !has_times || range_overlaps(span, since, until);
		return true;
	}
	if (has_times)
		return true;
	range->shared.neither_start = range->shared.left_to_neither++
					      ? MIN(range->shared.neither_start, span.start)
					      : span.start;
	range->shared.neither_end = MAX(range->shared.neither_end, span.end);
	return false;
}

/* A profile without a date starts at 0, so only a time with + can mean a part of it. */
static bool suits_undated(const struct report_range *range, const struct profile *profile)
{
	const struct time_range_text *text = &range->own.range;

	return !range->start && profile->times.state == TIMES_KNOWN &&
	       (!text->since || text->since[strspn(text->since, " ")] == '+') &&
	       (!text->until || text->until[strspn(text->until, " ")] == '+');
}

int report_range_apply(struct report_range *range, struct profile **profile, const char *name,
		       const struct store_span *stored)
{
	const struct report_sources *own = &range->own;
	struct account account = profile_account(*profile);
	struct store_span span =
		stored ? *stored : (struct store_span){ account.start, profile_end(*profile) };
	bool has_range = sources_have_range(own);

	if (report_range_needs_start(range)) {
		report_range_note_start(range, (int64_t)span.start);

		int r = report_range_resolve(range);

		if (r < 0)
			return r;
	}
	if (!span.start && !has_range)
		return 1;
	if (!span.start && !suits_undated(range, *profile) && intern_count(&(*profile)->samples))
		return error_set(EINVAL, "%s does not say when it was recorded; give %s", name,
				 (*profile)->times.state == TIMES_KNOWN
					 ? "it alone, and times from its start such as +1.5s"
					 : "no range of time");
	if (!overlaps(span, own) ||
	    !side_accepts(range, span, (*profile)->times.state == TIMES_KNOWN))
		return 0;
	range_trim_losses(*profile, own->since);
	range_cut(profile, span, own->since, own->until, &range->uncut);
	return 1;
}
