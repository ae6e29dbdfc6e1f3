/*
 * Sums a profile's default sample type into rows: one for each function, line, file, module or
 * value of a label. The top table, its JSON form and the check for growth are all made from these.
 */
#pragma once

#include "daemon/profile/named_stacks.h"
#include "daemon/profile/noise.h"
#include "daemon/views/top_options.h"
#include "daemon/views/wait_summary.h"

struct top_key {
	/* The id plus one of a function's name, or of a label's value. 0 if the row has neither. */
	uint32_t name;
	string_id file, module;
	uint32_t line;
};

struct top_cell {
	int64_t value; /* in a difference, the change */
	struct noise_sums sums;
};

struct top_row {
	struct top_key key;
	struct top_cell self, total;
	struct state_sums states; /* of the total */
	/* The id, plus one, of the last sample that was added, so that recursion counts once. */
	size_t last_sample;
	bool needs_path; /* another module has the same name */
};

struct top_table {
	const struct profile *profile; /* without what is folded */
	const struct top_options *options;
	size_t type;
	const char *unit;
	double seconds; /* if not 0, values are to be divided by this and shown as rates */

	/* The largest come first. Those from `changed_count` on have only values of 0. */
	ARRAY(struct top_row) rows;
	size_t changed_count;

	struct noise_model noise;
	struct noise_sums sums; /* of all samples */
	double whole;		/* what percentages refer to */
	struct totals truncated;
	bool has_base, is_signed;

	struct state_sums states;
	bool has_waits;
	struct wait_rows idle; /* the waits that are left out */

	struct profile *folded, *busy; /* NULL unless the interpreter or idle threads are folded */
	struct named_stacks stacks;
	struct intern label_values;
};

/* The table refers to both arguments. */
struct top_table top_table_make(const struct profile *profile, const struct top_options *options);
void top_table_deinit(struct top_table *table);

/* Returns what a row stands for, such as "function" or "unit". */
const char *top_grain_name(const struct top_options *options);

/* Returns the text that names a row, which may be any UTF-8. The caller frees it. */
char *top_row_name(const struct top_table *table, const struct top_row *row);

static inline size_t top_shown_count(const struct top_table *table)
{
	size_t limit = table->options->rows;

	return limit && limit < table->changed_count ? limit : table->changed_count;
}

static inline double top_percent(const struct top_table *table, double value)
{
	return table->whole > 0 ? 100 * value / table->whole : 0;
}

static inline bool top_cell_is_noise(const struct top_table *table, const struct top_cell *cell)
{
	return table->has_base &&
	       change_is_noise(&table->noise, &cell->sums, 2 * table->rows.count);
}

static inline bool top_change_is_noise(const struct top_table *table)
{
	return table->has_base && change_is_noise(&table->noise, &table->sums, 1);
}

/* Returns the sum of the waits of idle threads, which the rows leave out. */
double top_idle_sum(const struct top_table *table);

/* Returns a sentence if the marks of noise are missing or rest on an assumption, and else NULL. */
const char *top_noise_remark(const struct top_table *table);
