#include "daemon/cli/report/report_base.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/profile/comparison.h"
#include "daemon/profile/notices.h"
#include "daemon/views/alignment.h"

/* The daemon's intervals vary a little, so lengths that differ by less than this count as equal. */
#define MAX_LENGTH_DIFFERENCE 0.02

static bool lacks_period(const struct profile *profile)
{
	return !profile->period && intern_count(&profile->samples) &&
	       profile_default_type(profile) == profile_find_type(profile, "samples");
}

static void comparison_notices_add(struct report_input *input, const struct report_input *base,
				   const struct report_options *options)
{
	struct profile *profile = input->profile;
	scoped_free char *span =
		span_describe(input->shared.neither_start, input->shared.neither_end);

	if (input->shared.left_to_neither)
		profile_add_notice(
			profile,
			"%s from %s %s in both ranges of time and cannot be divided, so neither side counts %s",
			input->shared.left_to_neither > 1 ? "The profiles" : "The profile",
			span ?: "1970", input->shared.left_to_neither > 1 ? "lie" : "lies",
			input->shared.left_to_neither > 1 ? "them" : "it");
	if (input->shared.on_both_sides)
		profile_add_notice(
			profile,
			"The ranges of time overlap, so both sides count %zu of the profiles; end the base with --base-until, and start the newer side with --since",
			input->shared.on_both_sides);
	if (input->is_recounted || base->is_recounted)
		profile_add_notice(
			profile,
			"The profiles were sampled at different rates, so all counts of samples are scaled to one period, %" PRId64
			" %s",
			base->period, profile_string(profile, profile->period_type.unit));
	if ((lacks_period(profile) || lacks_period(base->profile)) && !options->normalize &&
	    intern_count(&base->profile->samples) && report_shows_remarks(options))
		profile_add_notice(
			profile,
			"The input does not say at what rate it was sampled; if the rates differ, compare with --normalize");
}

static bool shows_lines(const struct report_options *options)
{
	return options->format->lines == LINES_ALWAYS ||
	       (options->format->lines == LINES_ON_REQUEST && options->top.grain == TOP_BY_LINE);
}

static bool lengths_differ(const struct report_input *input, const struct report_input *base)
{
	double current = (double)input->profile->duration,
	       earlier = (double)base->profile->duration;

	return !input->facts.lacks_duration && !base->facts.lacks_duration && current > 0 &&
	       earlier > 0 && fabs(current / earlier - 1) > MAX_LENGTH_DIFFERENCE;
}

/*
 * Two runs of a command do the same work, however long they take, so their sums are compared. The
 * length of a range of time is the user's choice, and a longer one has more of everything.
 */
static void lengths_check(struct report_input *input, const struct report_input *base,
			  const struct report_options *options, const char **obstacle)
{
	bool is_from_daemon = input->facts.is_from_daemon || base->facts.is_from_daemon;

	if (options->normalize || options->compare.per_second || !lengths_differ(input, base) ||
	    !(is_from_daemon || sources_have_range(&options->current) ||
	      sources_have_range(&options->base)))
		return;
	if (is_from_daemon)
		*obstacle = "the sides cover different lengths of time; add --per-second";
	if (report_shows_remarks(options) || options->compare.has_threshold)
		profile_add_notice(
			input->profile,
			"The newer side covers %.2f s and the base %.2f s; add --per-second to compare their rates",
			(double)input->profile->duration / SECOND,
			(double)base->profile->duration / SECOND);
}

static bool events_differ(const struct profile *a, const struct profile *b)
{
	return a->period_type.type && b->period_type.type &&
	       strcmp(profile_string(a, a->period_type.type),
		      profile_string(b, b->period_type.type)) != 0;
}

static double count_of_sample(const struct report_input *side)
{
	return side->is_recounted ? (double)side->facts.longest_period / (double)side->period : 1;
}

/* Notes how the counts of samples were scaled to one rate, which the rule for noise must undo. */
static void recounting_note(struct report_input *input, const struct report_input *base)
{
	struct comparison comparison = profile_comparison(input->profile);

	comparison.count_of_sample =
		(struct totals){ count_of_sample(input), count_of_sample(base) };
	profile_set_comparison(input->profile, comparison);
}

int report_base_subtract(struct report_input *input, const struct report_options *options,
			 const char **obstacle)
{
	scoped(report_input_deinit) struct report_input base = { .period = input->period };
	int r = report_input_load(&base, &options->base, options);

	if (r < 0)
		return r;
	report_input_match_unit(input, base.profile);
	report_input_match_unit(&base, input->profile);
	for (size_t type = 0; type < base.totals.count; type++) {
		if (type == input->totals.count)
			array_append(&input->totals, (struct totals){ 0 });
		input->totals.items[type].base = base.totals.items[type].current;
	}
	if (options->compare.per_second &&
	    (input->facts.lacks_duration || base.facts.lacks_duration))
		return error_set(
			EINVAL,
			"%s does not say for how long it was recorded; give --normalize in place of --per-second",
			base.facts.lacks_duration ? "the base" : "the input");
	input_facts_add_labels(&input->facts, &base.facts);
	comparison_notices_add(input, &base, options);
	lengths_check(input, &base, options, obstacle);
	if (events_differ(input->profile, base.profile) && options->sample_type &&
	    profile_default_type(input->profile) == profile_find_type(input->profile, "samples"))
		*obstacle =
			"the sides were sampled on different events; record both with the same options";
	r = profile_subtract(input->profile, base.profile);
	if (r < 0)
		return error_set(
			r,
			"cannot compare with %s: %s; choose one that all have with --sample-type",
			options->base.paths.items[0], error_message(r));
	recounting_note(input, &base);
	profile_free(take(base.profile));
	profile_align(&input->profile, shows_lines(options));
	return 0;
}
