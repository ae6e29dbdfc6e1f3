#include "daemon/views/growth.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "daemon/profile/notices.h"

/* The kernel skips a few ticks in any recording, so a loss up to this percentage never counts. */
#define USUAL_LOSS_PERCENT 1

static char *side_obstacle(const struct account *account, double amount, const char *side,
			   double threshold)
{
	double lost = account_lost_share(account);

	if (account->files_left_out)
		return string_format(
			"%" PRIu64 " of the files of the %s could not be read; mend or remove them",
			account->files_left_out, side);
	if (amount <= 0)
		return string_format(
			"the %s has no samples; check its input, its range of time and the selection",
			side);
	if (100 * lost > MAX(threshold / 2, USUAL_LOSS_PERCENT))
		return string_format(
			"the %s has lost %.1f%% of its samples, which is too much for a threshold of %g%%; record it again, with a lower -F or a larger --ring-size",
			side, percent_rounded_up(lost), threshold);
	return NULL;
}

static char *obstacle_find(const struct top_table *table, double threshold)
{
	const struct profile *profile = table->profile;
	struct totals amount = table->sums.amount;
	char *obstacle =
		side_obstacle(&profile->account, amount.current, "newer side", threshold)
			?: side_obstacle(&profile->base_account, amount.base, "base", threshold);

	if (obstacle || table->noise.has_counts)
		return obstacle;
	return string_format(
		"the input has no counts of samples, by which to tell growth from noise; compare recordings that have the sample type \"samples\"");
}

static bool has_grown(const struct top_table *table, const struct top_cell *cell, double threshold)
{
	return top_percent(table, (double)cell->value) > threshold &&
	       !top_cell_is_noise(table, cell);
}

/*
 * Rows whose self has grown come first. The others go by their factor, which puts a function before
 * its callers: they have grown by as much, but from a larger base.
 */
static int grown_compare(const void *left, const void *right)
{
	const struct grown_row *a = left, *b = right;

	if (a->is_self != b->is_self)
		return COMPARE(b->is_self, a->is_self);
	return (a->is_self ? 0 : COMPARE(b->factor, a->factor)) ?:
		       COMPARE(b->percent, a->percent) ?: strcmp(a->name, b->name);
}

static void rows_check(struct growth *growth, const struct top_table *table)
{
	array_for_each(row, &table->rows) {
		bool is_self = has_grown(table, &row->self, growth->threshold);
		const struct top_cell *cell = is_self ? &row->self : &row->total;
		struct totals amount = cell->sums.amount;

		if (is_self || has_grown(table, cell, growth->threshold))
			array_append(&growth->rows,
				     (struct grown_row){ top_row_name(table, row), is_self,
							 top_percent(table, (double)cell->value),
							 amount.base > 0
								 ? amount.current / amount.base
								 : INFINITY });
	}
	array_sort(&growth->rows, grown_compare);
}

struct growth growth_check(const struct profile *difference, const struct top_options *options,
			   double threshold, const char *obstacle)
{
	scoped(top_table_deinit) struct top_table table = top_table_make(difference, options);
	struct growth growth = { .threshold = threshold };
	struct totals amount = table.sums.amount;

	growth.obstacle = obstacle_find(&table, threshold);
	if (!growth.obstacle && obstacle)
		growth.obstacle = string_format("%s", obstacle);
	if (growth.obstacle)
		return growth;
	growth.remark = top_noise_remark(&table);
	growth.total_percent = 100 * (amount.current - amount.base) / amount.base;
	growth.total_has_grown = growth.total_percent > threshold && !top_change_is_noise(&table);
	growth.least_percent =
		100 * least_growth_beyond_noise(&table.noise, &table.sums, 1) / amount.base;
	rows_check(&growth, &table);
	if (!growth_is_found(&growth) && growth.least_percent > MAX(threshold, 100))
		growth.obstacle = string_format(
			"there are so few samples that even twice the total would be within noise; record for longer, or raise -F");
	return growth;
}

void growth_deinit(struct growth *growth)
{
	array_for_each(row, &growth->rows)
		free(row->name);
	free(growth->rows.items);
	free(growth->obstacle);
}
