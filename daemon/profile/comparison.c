#include "daemon/profile/comparison.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"

static struct totals totals_times(struct totals a, struct totals b)
{
	return (struct totals){ a.current * b.current, a.base * b.base };
}

/* Multiplies each side's values of @type by its factor. Returns the factors that it has used. */
static struct totals type_scale(struct profile *profile, size_t type, struct totals factors,
				bool keeps_counts, struct comparison *comparison)
{
	bool is_default = type == profile_default_type(profile);
	bool is_counts = type == profile_find_type(profile, "samples");

	if (is_counts && keeps_counts && !is_default)
		return (struct totals){ 1, 1 };
	if (factors.current != 1)
		profile_scale_side(profile, type, ON_NEWER_SIDE, factors.current);
	if (factors.base != 1)
		profile_scale_side(profile, type, ON_BASE_SIDE, factors.base);
	if (is_default)
		comparison->factor = totals_times(comparison->factor, factors);
	if (is_counts)
		comparison->count_of_sample = totals_times(comparison->count_of_sample, factors);
	return factors;
}

void profile_scale_to_base(struct profile *profile, const struct totals *totals, bool keeps_counts)
{
	struct comparison comparison = profile_comparison(profile);

	for (size_t type = 0; type < profile->sample_types.count; type++) {
		if (totals[type].current > 0 && totals[type].base > 0)
			type_scale(profile, type,
				   (struct totals){ totals[type].base / totals[type].current, 1 },
				   keeps_counts, &comparison);
	}
	comparison.scaling = SCALING_EQUAL_TOTALS;
	profile_set_comparison(profile, comparison);
}

int profile_scale_per_second(struct profile *profile, struct totals *totals, bool keeps_counts)
{
	struct comparison comparison = profile_comparison(profile);
	double current = (double)profile->duration, base = (double)comparison.base_duration;

	if (current <= 0 || base <= 0)
		return error_set(EINVAL, "the %s covers no time",
				 current <= 0 ? "newer side" : "base");

	struct totals factors = { MAX(current, base) / current, MAX(current, base) / base };
	scoped_free struct totals *before = new_array(struct totals, profile->sample_types.count);

	profile_add_totals(profile, before);
	for (size_t type = 0; type < profile->sample_types.count; type++) {
		struct totals used = type_scale(profile, type, factors, keeps_counts, &comparison);

		/* The profile's own part is added after rounding, so it stays all if it was all. */
		if (totals)
			totals[type] = totals_times(
				(struct totals){ totals[type].current - before[type].current,
						 totals[type].base - before[type].base },
				used);
	}
	if (totals)
		profile_add_totals(profile, totals);
	comparison.scaling = SCALING_PER_SECOND;
	profile_set_comparison(profile, comparison);
	return 0;
}

double profile_common_seconds(const struct profile *profile)
{
	struct comparison comparison = profile_comparison(profile);

	return comparison.scaling == SCALING_PER_SECOND
		       ? MAX((double)profile->duration, (double)comparison.base_duration) / SECOND
		       : 0;
}
