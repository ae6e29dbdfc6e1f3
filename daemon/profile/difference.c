#include "daemon/profile/difference.h"

#include <string.h>

#include "daemon/profile/comparison_comment.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/language.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/times.h"
#include "daemon/profile/truncation.h"
#include "daemon/profile/wait_period.h"

#define BASE_TEXT "true"

bool *profile_find_base(const struct profile *profile)
{
	bool *is_base = new_array(bool, intern_count(&profile->label_sets));

	for (size_t set = 0; set < intern_count(&profile->label_sets); set++) {
		const struct profile_label *label =
			profile_find_label(profile, set, BASE_LABEL_KEY);

		is_base[set] = label && !strcmp(profile_string(profile, label->text), BASE_TEXT);
	}
	return is_base;
}

void profile_add_totals(const struct profile *profile, struct totals *totals)
{
	scoped_free bool *is_base = profile_find_base(profile);

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		bool in_base = is_base[profile_sample(profile, id)->label_set];

		for (size_t type = 0; type < profile->sample_types.count; type++)
			*(in_base ? &totals[type].base : &totals[type].current) +=
				(double)value_size(profile_values(profile, id)[type]);
	}
}

struct totals *profile_weigh_locations(const struct profile *profile)
{
	struct totals *weights = new_array(struct totals, intern_count(&profile->locations));
	scoped_free bool *is_base = profile_find_base(profile);
	size_t type = profile_default_type(profile);

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		const struct profile_sample *sample = profile_sample(profile, id);
		double size = (double)value_size(profile_values(profile, id)[type]);
		struct totals weight = is_base[sample->label_set]
					       ? (struct totals){ .base = size }
					       : (struct totals){ .current = size };

		for (size_t i = 0; i < sample->depth; i++)
			totals_add(&weights[sample->locations[i]], weight);
	}
	return weights;
}

uint8_t *profile_find_string_sides(const struct profile *profile, const struct totals *weights)
{
	uint8_t *sides = new_array(uint8_t, intern_count(&profile->strings));

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);
		struct profile_mapping mapping = location_mapping(profile, location);
		uint8_t own = totals_sides(weights[id]);

		sides[mapping.path] |= own;
		sides[mapping.build_id] |= own;
		for (size_t i = 0; i < location->line_count; i++) {
			const struct profile_function *function =
				profile_function(profile, location->lines[i].function);

			sides[function->file] |= own;
			sides[function->defined_in] |= own;
		}
	}
	sides[0] = 0;
	return sides;
}

void profile_scale_side(struct profile *profile, size_t type, uint8_t side, double factor)
{
	const double largest = 0x1p62;
	scoped_free bool *is_base = profile_find_base(profile);
	double carried = 0;

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t *value = &profile_values(profile, id)[type];
		double exact = (double)*value * factor + carried;

		if (!*value ||
		    is_base[profile_sample(profile, id)->label_set] != (side == ON_BASE_SIDE))
			continue;
		exact = exact > largest ? largest : exact < -largest ? -largest : exact;
		*value = (int64_t)(exact + (exact < 0 ? -0.5 : 0.5));
		carried = exact - (double)*value;
	}
}

void profile_recount(struct profile *profile, int64_t period)
{
	size_t counts = profile_find_type(profile, "samples"), width = profile->sample_types.count;
	size_t weights =
		profile_find_type(profile, profile_string(profile, profile->period_type.type));
	bool has_weights = weights < width && weights != counts;
	scoped_free bool *is_base = profile_find_base(profile);

	if (counts == width)
		return;
	/* Counts are derived from weights, which are right even in a merge of several periods. */
	for (size_t id = 0; has_weights && id < intern_count(&profile->samples); id++) {
		if (!is_base[profile_sample(profile, id)->label_set])
			profile_values(profile, id)[counts] = profile_values(profile, id)[weights];
	}
	profile_scale(profile, counts,
		      (has_weights ? 1 : (double)profile->period) / (double)period);
	profile->period = period;
	profile->account.shortest_period = profile->account.longest_period = 0;
}

static struct profile *copy_negated(const struct profile *base)
{
	scoped(copier_deinit) struct copier copier = copier_make_new(base);
	struct profile *to = copier.to;
	struct profile_label mark = { .key = profile_add_string(to, BASE_LABEL_KEY),
				      .text = profile_add_string(to, BASE_TEXT) };
	scoped_free uint32_t *sets = new_array(uint32_t, intern_count(&base->label_sets));
	scoped_free int64_t *values = new_array(int64_t, base->sample_types.count);
	scoped_free ARRAY(struct profile_label) labels = { 0 };

	for (size_t set = 0, count; set < intern_count(&base->label_sets); set++) {
		const struct profile_label *own =
			profile_labels(to, copy_label_set(&copier, set), &count);

		labels.count = 0;
		memcpy(array_extend(&labels, count), own, count * sizeof(*own));
		array_append(&labels, mark);
		sets[set] = profile_add_label_set(to, labels.items, labels.count);
	}
	for (size_t id = 0; id < intern_count(&base->samples); id++) {
		const struct profile_sample *sample = profile_sample(base, id);

		for (size_t type = 0; type < base->sample_types.count; type++)
			values[type] = (int64_t) - (uint64_t)profile_values(base, id)[type];
		copy_stack(&copier, sample->locations, sample->depth);
		profile_add_sample(to, sets[sample->label_set], copier.stack.items, sample->depth,
				   values);
	}
	/* A difference keeps the time and the period of the newer profile. */
	profile_drop_times(to, TIMES_UNKNOWN);
	to->time = to->duration = to->period = 0;
	to->account = (struct account){ 0 };
	to->base_account = profile_account(base);
	account_absorb_earlier_losses(&to->base_account);
	to->comments.count = 0;
	array_for_each(comment, &base->comments) {
		const char *text = profile_string(base, *comment);

		if (comment_is_notice(text) || comment_is_interpreter(text) ||
		    comment_hides_truncation(text) || comment_is_wait_period(text))
			array_append(&to->comments, copy_string(&copier, *comment));
	}
	return to;
}

int profile_subtract(struct profile *profile, const struct profile *base)
{
	scoped(profile_drop) struct profile *negative = copy_negated(base);

	profile_drop_times(profile, TIMES_UNKNOWN);

	int r = profile_merge(profile, negative);

	if (r < 0)
		return r;
	profile_set_comparison(
		profile,
		(struct comparison){ .base_duration = base->duration > 0 ? base->duration : 0,
				     .factor = { 1, 1 },
				     .count_of_sample = { 1, 1 } });
	return 0;
}
