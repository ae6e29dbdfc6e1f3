/* Scripts depend on this output, so within one SCHEMA members may only be added. */
#include <inttypes.h>
#include <math.h>

#include "daemon/base/clock.h"
#include "daemon/base/json.h"
#include "daemon/profile/comparison.h"
#include "daemon/profile/millionths.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/truncation.h"
#include "daemon/views/growth.h"
#include "daemon/views/top.h"

#define SCHEMA 1

/* Each of these functions writes @lead first, which holds any comma and the member's name. */
static void text_write(FILE *file, const char *lead, const char *text)
{
	fputs(lead, file);
	if (text && *text)
		json_string_write(file, text);
	else
		fputs("null", file);
}

/* JSON has no NaN, so that stands for a number that is not known. */
static void number_write(FILE *file, const char *lead, double number)
{
	if (!isfinite(number))
		fprintf(file, "%snull", lead);
	else if (fabs(number) < 0x1p63 && number == (double)(int64_t)number)
		fprintf(file, "%s%" PRId64, lead, (int64_t)number);
	else
		fprintf(file, "%s%.12g", lead, number);
}

static void truth_write(FILE *file, const char *lead, bool is_known, bool truth)
{
	fprintf(file, "%s%s", lead, !is_known ? "null" : truth ? "true" : "false");
}

static void time_write(FILE *file, const char *lead, uint64_t time)
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm date;
	char text[32];

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &date));
	if (time)
		fprintf(file, "%s\"%s.%03" PRIu64 "Z\"", lead, text, time / MILLISECOND % 1000);
	else
		fprintf(file, "%snull", lead);
}

static bool has_fractions(const struct top_table *table)
{
	return !strcmp(table->unit, MILLIONTHS_UNIT);
}

static void amount_write(const struct top_table *table, FILE *file, const char *lead, double amount)
{
	number_write(file, lead,
		     amount / (has_fractions(table) ? MILLION : 1) /
			     (table->seconds > 0 ? table->seconds : 1));
}

static void samples_write(const struct top_table *table, FILE *file, const char *lead, double count)
{
	if (table->noise.has_counts)
		fprintf(file, "%s%.0f", lead, count);
	else
		fprintf(file, "%snull", lead);
}

static void losses_write(struct account account, FILE *file)
{
	account_absorb_earlier_losses(&account);
	if (!account.has_samples) {
		fputs(", \"losses\": null", file);
		return;
	}
	fprintf(file,
		", \"losses\": {\"taken\": %" PRIu64 ", \"written\": %" PRIu64
		", \"lost\": %" PRIu64,
		account.taken, account.written, account_lost(&account));
	number_write(file, ", \"percent\": ", 100 * account_lost_share(&account));
	fprintf(file,
		", \"ring_full\": %" PRIu64 ", \"skipped\": %" PRIu64 ", \"not_written\": %" PRIu64
		", \"throttles\": %" PRIu64 ", \"tasks_missed\": %" PRIu64 "}",
		account.lost[ACCOUNT_RING_FULL], account.lost[ACCOUNT_SKIPPED],
		account.lost[ACCOUNT_NOT_WRITTEN], account.throttles, account.tasks_missed);
}

static double side_of(struct totals totals, bool is_base)
{
	return is_base ? totals.base : totals.current;
}

static void side_write(const struct top_table *table, bool is_base, FILE *file)
{
	const struct profile *profile = table->profile;
	struct account account = is_base ? profile->base_account : profile_account(profile);
	double amount = side_of(table->sums.amount, is_base);
	double duration = is_base ? (double)profile_comparison(profile).base_duration
				  : (double)profile->duration;

	amount_write(table, file, "{\"value\": ", amount);
	samples_write(table, file, ", \"samples\": ", side_of(table->sums.samples, is_base));
	number_write(file, ", \"truncated_percent\": ",
		     profile_hides_truncation(profile) ? NAN
		     : amount > 0 ? 100 * side_of(table->truncated, is_base) / amount
				  : 0);
	time_write(file, ", \"start\": ", account.start);
	time_write(file, ", \"end\": ", account.start ? account.end : 0);
	number_write(file, ", \"seconds\": ", duration > 0 ? duration / SECOND : NAN);
	fprintf(file, ", \"files_left_out\": %" PRIu64, account.files_left_out);
	losses_write(account, file);
	putc('}', file);
}

static void totals_write(const struct top_table *table, bool is_difference, FILE *file)
{
	struct totals amount = table->sums.amount;

	amount_write(table, file, ",\n \"whole\": ", table->whole);
	amount_write(table, file, ",\n \"idle\": ", top_idle_sum(table));
	fputs(",\n \"current\": ", file);
	side_write(table, false, file);
	if (!is_difference) {
		fputs(",\n \"base\": null,\n \"change\": null", file);
		return;
	}
	fputs(",\n \"base\": ", file);
	side_write(table, true, file);
	amount_write(table, file, ",\n \"change\": {\"value\": ", amount.current - amount.base);
	number_write(file, ", \"percent\": ",
		     amount.base > 0 ? 100 * (amount.current - amount.base) / amount.base : NAN);
	truth_write(file, ", \"within_noise\": ", table->has_base && table->noise.has_counts,
		    top_change_is_noise(table));
	putc('}', file);
}

static void notices_write(const struct top_table *table, FILE *file)
{
	scoped_free char *notices = profile_notices(table->profile);
	const char *lead = "", *remark = top_noise_remark(table);

	fputs(",\n \"notices\": [", file);
	for (char *rest = notices, *line; (line = strtok_r(rest, "\n", &rest));)
		text_write(file, take_replacing(lead, ", "), line);
	if (remark)
		text_write(file, lead, remark);
	putc(']', file);
}

static void growth_write(const struct growth *growth, FILE *file)
{
	if (!growth) {
		fputs(",\n \"check\": null", file);
		return;
	}
	text_write(file, ",\n \"check\": {\"result\": ",
		   growth->obstacle	     ? "undecided"
		   : growth_is_found(growth) ? "grown"
					     : "passed");
	text_write(file, ", \"reason\": ", growth->obstacle);
	number_write(file, ", \"threshold_percent\": ", growth->threshold);
	number_write(file, ", \"noise_percent\": ", growth->obstacle ? NAN : growth->least_percent);
	truth_write(file, ", \"total_has_grown\": ", !growth->obstacle, growth->total_has_grown);
	fputs(", \"grown\": [", file);
	array_for_each(row, &growth->rows) {
		fputs(row == growth->rows.items ? "\n  {\"name\": " : ",\n  {\"name\": ", file);
		json_string_write(file, row->name);
		text_write(file, ", \"column\": ", row->is_self ? "self" : "total");
		number_write(file, ", \"percent\": ", row->percent);
		putc('}', file);
	}
	fputs("]}", file);
}

static void cell_write(const struct top_table *table, const struct top_cell *cell,
		       bool is_difference, FILE *file)
{
	/* A double would round a value of over 53 bits. */
	if (table->seconds > 0 || has_fractions(table))
		amount_write(table, file, "{\"value\": ", (double)cell->value);
	else
		fprintf(file, "{\"value\": %" PRId64, cell->value);
	number_write(file, ", \"percent\": ", top_percent(table, (double)cell->value));
	samples_write(table, file, ", \"samples\": ", cell->sums.samples.current);
	if (is_difference) {
		samples_write(table, file, ", \"base_samples\": ", cell->sums.samples.base);
		amount_write(table, file, ", \"current\": ", cell->sums.amount.current);
		amount_write(table, file, ", \"base\": ", cell->sums.amount.base);
		truth_write(file,
			    ", \"within_noise\": ", table->has_base && table->noise.has_counts,
			    top_cell_is_noise(table, cell));
	}
	putc('}', file);
}

static void row_write(const struct top_table *table, const struct top_row *row, bool is_difference,
		      FILE *file)
{
	enum top_grain grain = table->options->grain;
	scoped_free char *name = top_row_name(table, row);
	double share;
	size_t state = state_sums_largest(&row->states, &share);

	fputs("{\"name\": ", file);
	json_string_write(file, name);
	if (grain == TOP_BY_LINE) {
		text_write(file, ", \"function\": ",
			   named_stacks_name(&table->stacks, row->key.name - 1));
		number_write(file, ", \"line\": ", row->key.line ? (double)row->key.line : NAN);
	}
	if (grain == TOP_BY_LINE || grain == TOP_BY_FILE)
		text_write(file, ", \"file\": ", profile_string(table->profile, row->key.file));
	if (grain == TOP_BY_MODULE)
		text_write(file, ", \"path\": ", profile_string(table->profile, row->key.module));
	if (table->has_waits)
		text_write(file, ", \"state\": ", share > 0 ? state_names[state] : NULL);
	fputs(", \"self\": ", file);
	cell_write(table, &row->self, is_difference, file);
	fputs(", \"total\": ", file);
	cell_write(table, &row->total, is_difference, file);
	putc('}', file);
}

void top_write_json(const struct profile *profile, const struct top_options *options, FILE *file)
{
	scoped(top_table_deinit) struct top_table table = top_table_make(profile, options);
	const struct value_type *type =
		profile->sample_types.count ? &table.profile->sample_types.items[table.type] : NULL;
	/* A script expects the members of a difference even if its base has turned out empty. */
	bool is_difference = table.has_base || profile_has_comparison(profile);

	fprintf(file, "{\"schema\": %d", SCHEMA);
	text_write(file, ",\n \"sample_type\": ",
		   type ? profile_string(table.profile, type->type) : NULL);
	text_write(file, ",\n \"unit\": ", has_fractions(&table) ? "count" : table.unit);
	text_write(file, ",\n \"scaling\": ", scaling_names[profile_comparison(profile).scaling]);
	text_write(file, ",\n \"by\": ", top_grain_name(options));
	totals_write(&table, is_difference, file);
	notices_write(&table, file);
	growth_write(options->growth, file);
	fprintf(file, ",\n \"row_count\": %zu,\n \"rows\": [", table.changed_count);
	for (size_t at = 0; at < top_shown_count(&table); at++) {
		fputs(at ? ",\n  " : "\n  ", file);
		row_write(&table, &table.rows.items[at], is_difference, file);
	}
	fputs("]}\n", file);
}
