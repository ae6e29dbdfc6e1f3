/*
 * Tells whether the change of a row in a difference could be due to sampling alone.
 *
 * 1. Each side of the row has an amount, in the type that is shown and after any scaling, and a
 *    weight, which is the amount that one real sample stands for. The weight of a record is its
 *    value divided by its real count. That count is its value of the type "samples", divided by the
 *    side's `count_of_sample` (struct comparison) if that is over 1. The weight of a row is the
 *    mean over its records, weighted by their values. struct noise_side has two bounds for it.
 * 2. A side on which the row has no samples takes the other side's weight, times the ratio of the
 *    two sides' mean weights.
 * 3. With a = amount / weight on the newer side and b likewise in the base, equal amounts would put
 *    the share p = base weight / (sum of both weights) of the a + b samples on the newer side. So
 *
 *        evidence = a ln(a / ((a + b) p)) + b ln(b / ((a + b) (1 - p))), where 0 ln 0 = 0.
 *
 * 4. The change is within noise unless evidence > ln(40 * tests). `tests` is 1 for the profile's
 *    total. For a row it is twice the number of rows, since each has a self and a total.
 *
 * By Chernoff's bound on the binomial distribution, chance gives such evidence of growth with a
 * probability under 1 / (40 * tests), even for few samples or very unequal weights. The chance that
 * any row at all seems to have grown is thus under 2.5%, and likewise that any seems to have
 * shrunk.
 *
 * For example, with equal weights and 300 rows the limit is 10.09. Then 100 against 170 samples is
 * noise (9.18), 100 against 180 is not (11.59), and a new row needs 15 samples.
 */
#pragma once

#include "daemon/profile/difference.h"

struct noise_side {
	double count_of_sample, mean_weight;
	/* In a merge of several rates, any record may have been sampled at the lowest. Else 0. */
	double least_weight;
	/*
	 * A wait that is longer than the period is always sampled and has its exact length, so it
	 * is no less certain than samples of one period each. 0 for all other sample types.
	 */
	double greatest_weight;
};

struct noise_model {
	size_t type, count_type;
	bool has_counts; /* otherwise nothing can be said about noise */
	bool is_assumed; /* the input is folded text, whose numbers are taken for counts */
	bool is_exact;	 /* every event was sampled, so no change is noise */
	struct noise_side current, base;
};

/* The sums of a row. It starts as zeros. */
struct noise_sums {
	struct totals amount;
	struct totals weighted; /* of each record's value times its weight */
	struct totals samples;	/* real ones */
};

/* @profile is a difference or a plain profile, and must have the sample type @type. */
struct noise_model noise_model_make(const struct profile *profile, size_t type);

/* Returns the sums of the one record @id. */
struct noise_sums noise_sums_of(const struct noise_model *model, const struct profile *profile,
				uint32_t id, bool is_base);

static inline void noise_sums_add(struct noise_sums *sums, const struct noise_sums *more)
{
	totals_add(&sums->amount, more->amount);
	totals_add(&sums->weighted, more->weighted);
	totals_add(&sums->samples, more->samples);
}

/* Is false if the model has no counts. */
bool change_is_noise(const struct noise_model *model, const struct noise_sums *sums, size_t tests);

/* Returns the least growth over the base's amount in @sums that would be beyond noise. */
double least_growth_beyond_noise(const struct noise_model *model, const struct noise_sums *sums,
				 size_t tests);

/*
 * Like profile_narrow(), but also keeps the type "samples" as the first of two, and fills it with
 * zeros if the profile has none. The type @name becomes the default. Drops the times.
 */
int profile_narrow_with_counts(struct profile **profile, const char *name);
