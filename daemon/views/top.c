#include "daemon/views/top.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/profile/comparison.h"
#include "daemon/profile/language.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/origin.h"
#include "daemon/profile/truncation.h"
#include "daemon/profile/wait_period.h"
#include "daemon/views/top_rows.h"
#include "daemon/views/value_text.h"

#define NOISE_MARK "~"

enum {
	CELL_SIZE = VALUE_TEXT_SIZE + 2,
	MIN_NAME_WIDTH = 16,
	MAX_COMMENTS = 3
};

/* Formats @value after @mark, in a unit that suits its size. */
static const char *value_format(const struct top_table *table, int64_t value, const char *mark,
				bool with_sign, char text[CELL_SIZE])
{
	char amount[VALUE_TEXT_SIZE];

	snprintf(text, CELL_SIZE, "%s%s%s", mark, with_sign && value > 0 ? "+" : "",
		 rate_text(table->unit, value, table->seconds, amount));
	return text;
}

static const char *sum_format(const struct top_table *table, double sum, char text[CELL_SIZE])
{
	return value_format(table, fabs(sum) < 0x1p63 ? (int64_t)sum : INT64_MAX, "", false, text);
}

static bool cell_is_marked(const struct top_table *table, const struct top_cell *cell)
{
	return cell->value && top_cell_is_noise(table, cell);
}

static const char *cell_format(const struct top_table *table, const struct top_cell *cell,
			       char text[CELL_SIZE])
{
	return value_format(table, cell->value, cell_is_marked(table, cell) ? NOISE_MARK : "",
			    table->is_signed, text);
}

static const char *share_format(const struct top_table *table, const struct top_cell *cell,
				char text[CELL_SIZE])
{
	snprintf(text, CELL_SIZE, table->is_signed && cell->value ? "%+.2f%%" : "%.2f%%",
		 top_percent(table, (double)cell->value));
	return text;
}

/* Writes @line, shortened to the table's width. */
static void heading_line_write(const struct top_table *table, const char *line, FILE *file)
{
	scoped_free char *fitted = text_shortened(line, table->options->columns ?: SIZE_MAX);

	fprintf(file, "%s\n", fitted);
}

/* Does the same for each line of @text, which it changes. */
static void heading_lines_write(const struct top_table *table, char *text, FILE *file)
{
	for (char *line; (line = strtok_r(text, "\n", &text));)
		heading_line_write(table, line, file);
}

/* Returns a text such as "; 37.0% lost", or "" if the profile does not state its losses. */
static char *loss_describe(const struct account *account)
{
	if (!account->has_samples && !account->lost_before)
		return string_format("%s", "");
	return string_format("; %.1f%% lost", percent_rounded_up(account_lost_share(account)));
}

/* The change is a share of the selected part of the base, which is the amount on this line. */
static void change_write(const struct top_table *table, FILE *file)
{
	double base = table->sums.amount.base, change = table->sums.amount.current - base;
	scoped_free char *loss = loss_describe(&table->profile->base_account);
	char text[CELL_SIZE];

	fprintf(file, "Base: %s; change: ", sum_format(table, base, text));
	if (base > 0)
		fprintf(file, change != 0 ? "%+.2f%% of the base" : "%.2f%% of the base",
			100 * change / base);
	else
		fputs(change != 0 ? "all of it is new" : "none", file);
	if (change != 0 && top_change_is_noise(table))
		fputs(", which is within sampling noise", file);
	fprintf(file, "%s%s\n", loss, *loss ? " in the base" : "");
}

static void amount_write(const struct top_table *table, FILE *file)
{
	const struct profile *profile = table->profile;
	char current[CELL_SIZE], whole[CELL_SIZE], samples[CELL_SIZE + 16] = "";
	const char *type = profile_string(profile, profile->sample_types.items[table->type].type);
	double share = table->truncated.current > 0
			       ? table->truncated.current / table->sums.amount.current
			       : 0;
	scoped_free char *truncated = profile_hides_truncation(profile)
					      ? string_format("%s", "?")
					      : string_format("%.1f%%", percent_rounded_up(share));
	scoped_free char *loss = loss_describe(&profile->account);

	if (table->sums.samples.current > 0 && table->type != table->noise.count_type)
		snprintf(samples, sizeof(samples), " in %.0f samples", table->sums.samples.current);

	scoped_free char *line = string_format(
		"%s: %s%s; %s truncated%s", type,
		sum_format(table, table->sums.amount.current, current), samples, truncated, loss);

	heading_line_write(table, line, file);
	if (table->has_base)
		change_write(table, file);

	double selected = table->has_base ? table->sums.amount.base : table->sums.amount.current;

	if (table->whole > selected)
		fprintf(file, "Selected: %.2f%% of %s%s; %sshares are of that whole\n",
			100 * selected / table->whole, table->has_base ? "the base's " : "",
			sum_format(table, table->whole, whole),
			table->has_base ? "the rows' " : "");
}

/* The profiles of a merge may have gaps and overlaps, so its duration is not that of its span. */
static void times_write(const struct profile *profile, FILE *file)
{
	struct account account = profile_account(profile);
	bool is_merged = profile->account.start;
	scoped_free char *span = span_describe(account.start, is_merged ? account.end : 0);
	scoped_free char *base_span =
		span_describe(profile->base_account.start, profile->base_account.end);

	if (span && profile->duration)
		fprintf(file, "Recorded: %s, for %.2f s%s\n", span,
			(double)profile->duration / SECOND, is_merged ? " in all" : "");
	else if (span)
		fprintf(file, "Recorded: %s\n", span);
	if (base_span)
		fprintf(file, "Base recorded: %s\n", base_span);
	if (profile_common_seconds(profile) > 0)
		fprintf(file, "Per second of wall time, of which the base covers %.2f s\n",
			(double)profile_comparison(profile).base_duration / SECOND);
}

static void comments_write(const struct top_table *table, FILE *file)
{
	const struct profile *profile = table->profile;
	scoped_free ARRAY(const char *) comments = { 0 };
	scoped_free char *counts = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&counts, &size));

	account_print_samples(&profile->account, "", out);
	fclose(out);
	heading_lines_write(table, allocated(counts), file);

	array_for_each(id, &profile->comments) {
		const char *comment = profile_string(profile, *id);

		if (!comment_is_notice(comment) && !comment_is_origin(comment) &&
		    !comment_is_interpreter(comment) && !comment_is_comparison(comment) &&
		    !comment_is_wait_period(comment))
			array_append(&comments, comment);
	}
	/* If a merge has many comments, none is shown, since the first few would mislead. */
	for (size_t i = 0; i < comments.count && comments.count <= MAX_COMMENTS; i++)
		heading_line_write(table, comments.items[i], file);
}

static void waits_write(const struct top_table *table, FILE *file)
{
	scoped_free char *states = table->has_waits ? state_sums_describe(&table->states) : NULL;
	scoped_free char *text = states ? string_format("States: %s\n", states) : NULL;
	char time[CELL_SIZE];

	if (table->idle.count)
		text_append(
			&text, "", "Idle threads (--idle shows them): %s more, most of it in %s\n",
			sum_format(table, top_idle_sum(table), time), table->idle.items[0].place);
	if (text)
		heading_lines_write(table, text, file);
}

static void noise_write(const struct top_table *table, FILE *file)
{
	const char *remark = top_noise_remark(table);
	bool has_mark = false;

	for (size_t at = 0; !has_mark && at < top_shown_count(table); at++)
		has_mark = cell_is_marked(table, &table->rows.items[at].self) ||
			   cell_is_marked(table, &table->rows.items[at].total);
	if (remark)
		fprintf(file, "%s\n", remark);
	if (has_mark)
		fputs(NOISE_MARK " marks a change that is within sampling noise\n", file);
}

static void heading_write(const struct top_table *table, FILE *file)
{
	const struct profile *profile = table->profile;
	scoped_free char *notices = profile_notices(profile), *origin = profile_origin(profile);

	if (profile->sample_types.count)
		amount_write(table, file);
	waits_write(table, file);
	times_write(profile, file);
	heading_lines_write(table, origin, file);
	if (table->options->note)
		heading_line_write(table, table->options->note, file);
	comments_write(table, file);
	if (table->folded)
		heading_line_write(
			table,
			"The interpreter's frames are folded; --interpreter-frames shows them",
			file);
	/* Notices are never shortened. A terminal wraps them. */
	fputs(notices, file);
	if (profile->account.shortest_period != profile->account.longest_period &&
	    table->type == profile_find_type(profile, "samples"))
		fputs("These counts add up samples that were taken at different rates\n", file);
	noise_write(table, file);
}

/* A table of waits has a column with the state in which most of a row's total was spent. */
static const char *state_format(const struct top_table *table, const struct top_row *row,
				char text[CELL_SIZE])
{
	double share = 0;
	size_t state = row ? state_sums_largest(&row->states, &share) : 0;

	if (!table->has_waits)
		return "";
	if (share > 0)
		snprintf(text, CELL_SIZE, "%-9s %3.0f%%  ", state_names[state], 100 * share);
	else
		snprintf(text, CELL_SIZE, "%-14s  ", row ? "" : "mostly");
	return text;
}

static void rows_write(const struct top_table *table, size_t count, FILE *file)
{
	const struct top_row *first = table->rows.items;
	scoped_free char *grain = text_printable(top_grain_name(table->options));
	char self[CELL_SIZE], total[CELL_SIZE], self_share[CELL_SIZE], total_share[CELL_SIZE];
	char state[CELL_SIZE];
	size_t columns = table->options->columns, width = strlen("total");

	for (const struct top_row *row = first; row < first + count; row++) {
		width = MAX(width, strlen(cell_format(table, &row->self, self)));
		width = MAX(width, strlen(cell_format(table, &row->total, total)));
	}
	fprintf(file, "\n%*s %8s  %*s %8s  %s%s\n", (int)width, "self", "self%", (int)width,
		"total", "total%", state_format(table, NULL, state), grain);
	for (const struct top_row *row = first; row < first + count; row++) {
		size_t used = fprintf(file, "%*s %8s  %*s %8s  %s", (int)width,
				      cell_format(table, &row->self, self),
				      share_format(table, &row->self, self_share), (int)width,
				      cell_format(table, &row->total, total),
				      share_format(table, &row->total, total_share),
				      state_format(table, row, state));
		size_t room = MAX(columns, used + MIN_NAME_WIDTH) - used;
		scoped_free char *name = top_row_name(table, row);
		scoped_free char *fitted = text_shortened(name, columns ? room : SIZE_MAX);

		fprintf(file, "%s\n", fitted);
	}
}

void top_write(const struct profile *profile, const struct top_options *options, FILE *file)
{
	scoped(top_table_deinit) struct top_table table = top_table_make(profile, options);
	size_t shown = top_shown_count(&table);

	heading_write(&table, file);
	if (shown)
		rows_write(&table, shown, file);
	else
		fputs(table.is_signed ? "No change.\n" : "No samples.\n", file);
	if (shown < table.changed_count)
		fprintf(file, "%zu more; -n 0 shows all\n", table.changed_count - shown);
}
