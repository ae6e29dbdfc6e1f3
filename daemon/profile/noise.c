#include "daemon/profile/noise.h"

#include <gnu/lib-names.h>
#include <math.h>
#include <sys/param.h>

#include "daemon/base/dlopen.h"
#include "daemon/profile/comparison_comment.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/reshape.h"
#include "daemon/profile/times.h"
#include "daemon/profile/wait_period.h"

/* Chance may pass for growth in fewer than one comparison out of this many. */
#define ODDS 40
#define BISECTION_STEPS 80

static void side_bound(struct noise_side *side, const struct profile *profile, size_t type,
		       const struct account *account, double factor)
{
	double period = (double)account->longest_period;
	bool is_waiting = type == profile_find_type(profile, "wall") ||
			  type == profile_find_type(profile, "off_cpu");

	if (type == profile_find_type(profile, "samples") ||
	    profile->sample_types.items[type].unit != profile->period_type.unit)
		return;
	if (account->shortest_period != account->longest_period)
		side->least_weight = period * factor;
	/* Only unspool's own profiles count their samples, and pick waits in that way. */
	if (is_waiting && account->has_samples && period > 0)
		side->greatest_weight = MAX(period, profile_wait_period(profile)) * factor;
}

/* Rounding a count that was scaled down loses as much as sampling at the lower rate would. */
static double weight_of(const struct noise_side *side, double amount, double count)
{
	double weight =
		count > 0 ? amount / count * MAX(side->count_of_sample, 1) : side->mean_weight;

	weight = MAX(weight, side->least_weight);
	return side->greatest_weight > 0 ? MIN(weight, side->greatest_weight) : weight;
}

/* Tells whether each sample stands for one event. @totals has an item for each type. */
static bool samples_every_event(const struct profile *profile, const struct noise_model *model,
				const struct totals *totals, struct comparison comparison)
{
	size_t events =
		profile_find_type(profile, profile_string(profile, profile->period_type.type));

	if (events == profile->sample_types.count || events == model->count_type ||
	    profile->period != 1 || profile->base_account.longest_period != 1)
		return false;

	struct totals counts = totals[model->count_type];

	return fabs(totals[events].current / comparison.factor.current -
		    counts.current / comparison.count_of_sample.current) < 0.5 &&
	       fabs(totals[events].base / comparison.factor.base -
		    counts.base / comparison.count_of_sample.base) < 0.5;
}

/* A difference that was itself used as an input or as a base has both signs on one side. */
static bool signs_follow_sides(const struct profile *profile, size_t type)
{
	scoped_free bool *is_base = profile_find_base(profile);

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t value = profile_values(profile, id)[type];

		if (is_base[profile_sample(profile, id)->label_set] ? value > 0 : value < 0)
			return false;
	}
	return true;
}

struct noise_model noise_model_make(const struct profile *profile, size_t type)
{
	struct comparison comparison = profile_comparison(profile);
	size_t count_type = profile_find_type(profile, "samples");
	struct noise_model model = {
		.type = type,
		.count_type = count_type,
		.current.count_of_sample = comparison.count_of_sample.current,
		.base.count_of_sample = comparison.count_of_sample.base,
	};

	if (count_type == profile->sample_types.count || comparison.count_of_sample.current <= 0 ||
	    strcmp(profile_string(profile, profile->sample_types.items[count_type].unit),
		   "count") != 0 ||
	    !signs_follow_sides(profile, type))
		return model;

	scoped_free struct totals *totals = new_array(struct totals, profile->sample_types.count);
	struct account account = profile_account(profile);

	profile_add_totals(profile, totals);

	struct totals amounts = totals[type], counts = totals[count_type];

	model.has_counts = !(totals_sides(amounts) & ~totals_sides(counts));
	model.is_assumed =
		type == count_type && ((amounts.current > 0 && !profile->period) ||
				       (amounts.base > 0 && !profile->base_account.longest_period));
	model.is_exact = samples_every_event(profile, &model, totals, comparison);
	side_bound(&model.current, profile, type, &account, comparison.factor.current);
	side_bound(&model.base, profile, type, &profile->base_account, comparison.factor.base);
	model.current.mean_weight = weight_of(&model.current, amounts.current, counts.current);
	model.base.mean_weight = weight_of(&model.base, amounts.base, counts.base);

	/* A side without samples is taken to have the other's rate, and its own scaling. */
	double ratio = comparison.factor.current / comparison.factor.base;

	if (amounts.current <= 0)
		model.current.mean_weight = model.base.mean_weight * ratio;
	if (amounts.base <= 0)
		model.base.mean_weight = model.current.mean_weight / ratio;
	return model;
}

struct noise_sums noise_sums_of(const struct noise_model *model, const struct profile *profile,
				uint32_t id, bool is_base)
{
	const struct noise_side *side = is_base ? &model->base : &model->current;
	const int64_t *values = profile_values(profile, id);
	double amount = (double)value_size(values[model->type]), weighted = 0, samples = 0;

	if (model->has_counts && amount > 0) {
		double count = (double)value_size(values[model->count_type]);

		weighted = amount * weight_of(side, amount, count);
		samples = count / side->count_of_sample;
	}
	if (is_base)
		return (struct noise_sums){ { 0, amount }, { 0, weighted }, { 0, samples } };
	return (struct noise_sums){ { amount, 0 }, { weighted, 0 }, { samples, 0 } };
}

/* At least one side must have an amount. */
static struct totals weights_of(const struct noise_model *model, const struct noise_sums *sums)
{
	double ratio = model->current.mean_weight / model->base.mean_weight;
	double current =
		sums->amount.current > 0 ? sums->weighted.current / sums->amount.current : 0;
	double base = sums->amount.base > 0 ? sums->weighted.base / sums->amount.base : 0;

	return (struct totals){ current > 0 ? current : base * ratio,
				base > 0 ? base : current / ratio };
}

static double logarithm(double number)
{
	return LAZY(LIBM_SO, log)(number);
}

static bool is_beyond_noise(struct totals amount, struct totals weight, size_t tests)
{
	double a = amount.current / weight.current, b = amount.base / weight.base;
	double per_weight = (a + b) / (weight.current + weight.base);
	double evidence = (a > 0 ? a * logarithm(a / (per_weight * weight.base)) : 0) +
			  (b > 0 ? b * logarithm(b / (per_weight * weight.current)) : 0);

	return evidence > logarithm(ODDS * (double)tests);
}

bool change_is_noise(const struct noise_model *model, const struct noise_sums *sums, size_t tests)
{
	if (!model->has_counts || sums->amount.current == sums->amount.base)
		return model->has_counts;
	return !model->is_exact && !is_beyond_noise(sums->amount, weights_of(model, sums), tests);
}

double least_growth_beyond_noise(const struct noise_model *model, const struct noise_sums *sums,
				 size_t tests)
{
	double base = sums->amount.base, low = 0, high = 0x1p64;

	if (!model->has_counts || model->is_exact || !totals_sides(sums->amount))
		return 0;

	struct totals weights = weights_of(model, sums);

	for (int step = 0; step < BISECTION_STEPS; step++) {
		double middle = (low + high) / 2;

		if (is_beyond_noise((struct totals){ base + middle, base }, weights, tests))
			high = middle;
		else
			low = middle;
	}
	return high;
}

int profile_narrow_with_counts(struct profile **profile, const char *name)
{
	const struct profile *from = *profile;
	size_t width = from->sample_types.count, type = profile_choose_type(from, name);
	size_t counts = profile_find_type(from, "samples");

	if (type == width || type == counts)
		return profile_narrow(profile, name);
	if (counts < width &&
	    strcmp(profile_string(from, from->sample_types.items[counts].unit), "count") != 0)
		counts = width;

	scoped(copier_deinit) struct copier copier = copier_make_new(from);
	struct profile *to = copier.to;
	struct value_type kept = to->sample_types.items[type];

	profile_drop_times(to, TIMES_UNKNOWN);
	to->sample_types.count = to->default_sample_type = 0;
	array_append(&to->sample_types, (struct value_type){ profile_add_string(to, "samples"),
							     profile_add_string(to, "count") });
	array_append(&to->sample_types, kept);
	for (size_t id = 0; id < intern_count(&from->samples); id++) {
		const int64_t *values = profile_values(from, id);

		if (values[type])
			copy_sample(
				&copier, id,
				(int64_t[]){ counts < width ? values[counts] : 0, values[type] });
	}
	profile_replace(profile, to);
	return 0;
}
