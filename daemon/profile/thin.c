#include "daemon/profile/thin.h"

#include "daemon/base/text.h"
#include "daemon/profile/copy.h"
#include "daemon/profile/difference.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/times.h"

#define THRESHOLD_ROUNDS 8
#define NOTICE                                                                                     \
	"Rare stacks were sampled again to save time, so totals are exact and small amounts are estimates"

/* The light records since the last that was copied. */
struct run {
	double size, weight;
	uint32_t drawn;
	int64_t *values;
	unsigned short random[3];
};

/*
 * A record's size is the sum of its shares of all sample types. By wall time alone, every stack
 * that ran would be light beside those that slept.
 */
static double *sizes_measure(const struct profile *profile)
{
	size_t width = profile->sample_types.count;
	double *sizes = new_array(double, intern_count(&profile->samples));
	scoped_free struct totals *totals = new_array(struct totals, width);

	profile_add_totals(profile, totals);
	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		for (size_t type = 0; type < width; type++)
			sizes[id] += (double)value_size(profile_values(profile, id)[type]) /
				     (totals[type].current + totals[type].base + 1);
	}
	return sizes;
}

/* Returns the size at which the heavier records and the runs of the others are @wanted in all. */
static double threshold_find(const double *sizes, size_t count, size_t wanted)
{
	double threshold = __builtin_inf();

	for (size_t round = 0; round < THRESHOLD_ROUNDS; round++) {
		size_t heavy = 0;
		double light = 0;

		for (size_t id = 0; id < count; id++) {
			heavy += sizes[id] >= threshold;
			light += sizes[id] < threshold ? sizes[id] : 0;
		}
		if (heavy >= wanted)
			break;
		threshold = light / (double)(wanted - heavy);
	}
	return threshold;
}

static int record_compare(const void *left, const void *right, void *profile)
{
	const struct profile_sample *a = profile_sample(profile, *(const uint32_t *)left);
	const struct profile_sample *b = profile_sample(profile, *(const uint32_t *)right);
	size_t i = a->depth, j = b->depth;

	if (a->label_set != b->label_set)
		return COMPARE(a->label_set, b->label_set);
	while (i && j && a->locations[i - 1] == b->locations[j - 1])
		i--, j--;
	return i && j ? COMPARE(a->locations[i - 1], b->locations[j - 1]) : COMPARE(i, j);
}

static void run_add(struct run *run, const struct profile *profile, uint32_t id, double size)
{
	const int64_t *values = profile_values(profile, id);
	double weight = (double)value_size(values[profile_default_type(profile)]);

	run->size += size;
	run->weight += weight;
	if (run->drawn == UINT32_MAX || erand48(run->random) * run->weight < weight)
		run->drawn = id;
	for (size_t type = 0; type < profile->sample_types.count; type++)
		run->values[type] = value_add(run->values[type], values[type]);
}

static void run_end(struct run *run, struct copier *copier)
{
	if (run->drawn != UINT32_MAX)
		copy_sample(copier, take_replacing(run->drawn, UINT32_MAX), run->values);
	run->size = run->weight = 0;
	memset(run->values, 0, copier->from->sample_types.count * sizeof(*run->values));
}

static bool is_thinned(const struct profile *profile)
{
	array_for_each(comment, &profile->comments) {
		if (text_ends_with(profile_string(profile, *comment), NOTICE))
			return true;
	}
	return false;
}

double profile_thinning_variance(const struct profile *profile)
{
	if (!is_thinned(profile) || !intern_count(&profile->samples))
		return 0;

	double count = (double)profile_sample_count(profile);

	return count * count / (double)intern_count(&profile->samples);
}

void profile_thin_out(struct profile **profile, size_t wanted)
{
	const struct profile *from = *profile;
	size_t count = intern_count(&from->samples);

	if (count <= wanted)
		return;

	scoped(copier_deinit) struct copier copier = copier_make_new(from);
	scoped_free double *sizes = sizes_measure(from);
	scoped_free uint32_t *order = new_array(uint32_t, count);
	scoped_free int64_t *values = new_array(int64_t, from->sample_types.count);
	double threshold = threshold_find(sizes, count, wanted);
	struct run run = { .drawn = UINT32_MAX,
			   .values = values,
			   .random = { count, from->time >> 30, from->time >> 46 } };

	profile_drop_times(copier.to, TIMES_TOO_MANY);
	for (size_t id = 0; id < count; id++)
		order[id] = id;
	qsort_r(order, count, sizeof(*order), record_compare, (void *)from);
	for (size_t i = 0; i < count; i++) {
		uint32_t id = order[i];

		if (run.size >= threshold ||
		    (i && profile_sample(from, id)->label_set !=
				  profile_sample(from, order[i - 1])->label_set))
			run_end(&run, &copier);
		if (sizes[id] >= threshold)
			copy_sample(&copier, id, profile_values(from, id));
		else
			run_add(&run, from, id, sizes[id]);
	}
	run_end(&run, &copier);
	if (!is_thinned(copier.to))
		profile_add_caution(copier.to, NOTICE);
	profile_replace(profile, copier.to);
}
