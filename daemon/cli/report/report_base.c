#include "daemon/cli/report/report_base.h"

#include <inttypes.h>

#include "daemon/base/error.h"
#include "daemon/profile/notices.h"
#include "daemon/views/alignment.h"

static bool lacks_period(const struct profile *profile)
{
	return !profile->period && intern_count(&profile->samples) &&
	       profile_default_type(profile) == profile_find_type(profile, "samples");
}

static void comparison_notices_add(struct report_input *input, const struct report_input *base,
				   const struct report_options *options)
{
	struct profile *profile = input->profile;
	scoped_free char *span = span_describe(input->neither_start, input->neither_end);

	if (input->left_to_neither)
		profile_add_notice(
			profile,
			"%s from %s %s in both ranges of time and cannot be divided, so neither side counts %s",
			input->left_to_neither > 1 ? "The profiles" : "The profile", span ?: "1970",
			input->left_to_neither > 1 ? "lie" : "lies",
			input->left_to_neither > 1 ? "them" : "it");
	if (input->on_both_sides)
		profile_add_notice(
			profile,
			"The ranges of time overlap, so both sides count %zu of the profiles; end the base with --base-until, and start the newer side with --since",
			input->on_both_sides);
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

int report_base_subtract(struct report_input *input, const struct report_options *options)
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
	comparison_notices_add(input, &base, options);
	r = profile_subtract(input->profile, base.profile);
	if (r < 0)
		return error_set(
			r,
			"cannot compare with %s: %s; choose one that all have with --sample-type",
			options->base.paths.items[0], error_message(r));
	profile_free(take(base.profile));
	profile_align(&input->profile, shows_lines(options));
	return 0;
}
