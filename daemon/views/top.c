#include "daemon/views/top.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/language.h"
#include "daemon/profile/millionths.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/origin.h"
#include "daemon/profile/truncation.h"
#include "daemon/views/stack_names.h"
#include "daemon/views/wait_summary.h"

const char *const top_label_keys[] = { STATE_LABEL, IDLE_LABEL, NULL };

enum {
	CELL_SIZE = 32,
	MIN_NAME_WIDTH = 16,
	MAX_COMMENTS = 3
};

struct row_key {
	/* The name's id plus one, or 0 for a row that stands for a file. */
	uint32_t name;
	string_id file, module;
	uint32_t line;
};

struct row {
	int64_t self, total;
	/* The id, plus one, of the last sample that was added, so that recursion counts once. */
	size_t last_sample;
	struct row_key key;
	struct state_sums states; /* of the total */
};

struct table {
	const struct profile *profile;
	const struct top_options *options;
	struct named_stacks stacks;
	size_t type;
	const char *unit;
	ARRAY(struct row) rows;

	struct totals shown;
	double whole, truncated;
	int64_t samples;
	bool has_base, is_signed, has_folded_interpreter;

	struct state_sums states;
	bool has_waits;
	struct wait_rows idle; /* the waits that are left out */
};

/* Formats @value in a unit that suits its size. */
static const char *value_format(const struct table *table, int64_t value, bool with_sign,
				char text[CELL_SIZE])
{
	static const struct {
		const char *unit, *symbol;
		double size;
		bool is_time;
	} scales[] = {
		{ "seconds", "s", 1e9, true },	       { "milliseconds", "ms", 1e6, true },
		{ "microseconds", "us", 1e3, true },   { "nanoseconds", "ns", 1, true },
		{ "", "GiB", 0x1p30, false },	       { "", "MiB", 0x1p20, false },
		{ "kilobytes", "KiB", 0x1p10, false }, { "bytes", "B", 1, false },
	};
	const char *sign = value < 0 ? "-" : value && with_sign ? "+" : "";
	char fraction[MILLIONTHS_TEXT_SIZE];
	size_t at = 0;

	if (!strcmp(table->unit, MILLIONTHS_UNIT)) {
		snprintf(text, CELL_SIZE, "%s%s", value < 0 ? "" : sign,
			 millionths_format(value, fraction));
		return text;
	}
	while (at < ARRAY_SIZE(scales) && strcmp(table->unit, scales[at].unit) != 0)
		at++;
	if (at == ARRAY_SIZE(scales) || !*table->unit || !value) {
		snprintf(text, CELL_SIZE, "%s%" PRIu64, sign, value_size(value));
		return text;
	}

	double size = (double)value_size(value) * scales[at].size;

	for (at = scales[at].is_time ? 0 : ARRAY_SIZE(scales) / 2; size < scales[at].size;)
		at++;
	snprintf(text, CELL_SIZE, "%s%.*f%s", sign, scales[at].size > 1 ? 2 : 0,
		 size / scales[at].size, scales[at].symbol);
	return text;
}

static const char *sum_format(const struct table *table, double sum, char text[CELL_SIZE])
{
	return value_format(table, sum < 0x1p63 && sum > -0x1p63 ? (int64_t)sum : INT64_MAX, false,
			    text);
}

static const char *share_format(const struct table *table, double value, char text[CELL_SIZE])
{
	snprintf(text, CELL_SIZE, table->is_signed && value != 0 ? "%+.2f%%" : "%.2f%%",
		 table->whole > 0 ? 100 * value / table->whole : 0);
	return text;
}

static struct row_key row_key(const struct named_frame *frame, enum top_grain grain)
{
	if (grain == TOP_BY_FILE)
		return (struct row_key){ .file = frame->file,
					 .module = frame->file ? 0 : frame->module };
	if (grain == TOP_BY_LINE)
		return (struct row_key){ frame->name + 1, frame->file, 0, frame->line };
	return (struct row_key){ .name = frame->name + 1 };
}

static char *row_label(const struct table *table, struct row_key key)
{
	const char *file = profile_string(table->profile, key.file);
	const char *module = basename(profile_string(table->profile, key.module));

	if (!key.name)
		return *file || *module == '['
			       ? string_format("%s", *file ? file : module)
			       : string_format("[%s]", *module ? module : "unknown");

	const char *name = named_stacks_name(&table->stacks, key.name - 1);

	return key.line ? string_format("%s %s:%" PRIu32, name, file, key.line)
			: string_format("%s%s%s", name, *file ? " " : "", file);
}

/* Makes the rows, and returns the index of each frame's row. The caller frees the array. */
static uint32_t *rows_make(struct table *table)
{
	size_t count = intern_count(&table->stacks.frames);
	uint32_t *rows = new_array(uint32_t, count);
	scoped(intern_deinit) struct intern keys = { 0 };

	for (size_t id = 0; id < count; id++) {
		struct row_key key =
			row_key(named_stacks_frame(&table->stacks, id), table->options->grain);

		rows[id] = intern_add(&keys, &key, sizeof(key));
		if (rows[id] == table->rows.count)
			array_append(&table->rows, (struct row){ .key = key });
	}
	return rows;
}

static void samples_add(struct table *table)
{
	const struct profile *profile = table->profile;
	scoped_free uint32_t *rows = rows_make(table);
	scoped_free bool *is_base = profile_find_base(profile);
	size_t count_type = profile_find_type(profile, "samples");

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t value = profile_values(profile, id)[table->type];
		size_t state = label_set_state(profile, profile_sample(profile, id)->label_set);
		struct row *row = NULL;
		uint32_t flags = 0;

		named_stacks_expand(&table->stacks, id);
		array_for_each(frame, &table->stacks.stack) {
			row = &table->rows.items[rows[*frame]];
			flags |= named_stacks_frame(&table->stacks, *frame)->flags;
			if (take_replacing(row->last_sample, id + 1) == id + 1)
				continue;
			row->total = value_add(row->total, value);
			row->states.of[state] += (double)value_size(value);
		}
		if (row)
			row->self = value_add(row->self, value);
		table->is_signed |= value < 0;
		if (is_base[profile_sample(profile, id)->label_set]) {
			table->shown.base += (double)value_size(value);
			continue;
		}
		table->shown.current += (double)value_size(value);
		table->states.of[state] += (double)value_size(value);
		table->has_waits |= value && state != RUNNING_INDEX && state < STATE_NAME_COUNT;
		table->truncated += flags & FRAME_TRUNCATED ? (double)value_size(value) : 0;
		if (count_type < profile->sample_types.count && count_type != table->type)
			table->samples =
				value_add(table->samples, profile_values(profile, id)[count_type]);
	}
}

/* Only the start is compared, so that crafted texts cannot make a sort take hours. */
static int text_compare(const struct intern *texts, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strncmp(intern_key(texts, a), intern_key(texts, b), PATH_MAX) ?: COMPARE(a, b);
}

/* Rows with equal values go by their texts, because ids depend on the tool that wrote the file. */
static int key_compare(const struct table *table, struct row_key a, struct row_key b)
{
	const struct intern *strings = &table->profile->strings;

	if (a.name != b.name)
		return text_compare(&table->stacks.names, a.name - 1, b.name - 1);
	if (a.file != b.file)
		return text_compare(strings, a.file, b.file);
	return text_compare(strings, a.module, b.module) ?: COMPARE(a.line, b.line);
}

static int row_compare(const void *left, const void *right, void *context)
{
	const struct table *table = context;
	const struct row *a = left, *b = right;
	int by_self = COMPARE(value_size(b->self), value_size(a->self));
	int by_total = COMPARE(value_size(b->total), value_size(a->total));
	int by_values = table->options->order == TOP_BY_TOTAL ? by_total ?: by_self : by_self ?: by_total;

	return by_values ?: key_compare(table, a->key, b->key);
}

/* Writes @line, shortened to the table's width. */
static void heading_line_write(const struct table *table, const char *line, FILE *file)
{
	scoped_free char *fitted = text_shortened(line, table->options->columns ?: SIZE_MAX);

	fprintf(file, "%s\n", fitted);
}

/* Does the same for each line of @text, which it changes. */
static void heading_lines_write(const struct table *table, char *text, FILE *file)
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
static void change_write(const struct table *table, FILE *file)
{
	double base = table->shown.base, change = table->shown.current - base;
	scoped_free char *loss = loss_describe(&table->profile->base_account);
	char text[CELL_SIZE];

	fprintf(file, "Base: %s; change: ", sum_format(table, base, text));
	if (base > 0)
		fprintf(file, change != 0 ? "%+.2f%% of the base" : "%.2f%% of the base",
			100 * change / base);
	else
		fputs(change != 0 ? "all of it is new" : "none", file);
	fprintf(file, "%s%s\n", loss, *loss ? " in the base" : "");
}

static void amount_write(const struct table *table, FILE *file)
{
	const struct profile *profile = table->profile;
	char current[CELL_SIZE], whole[CELL_SIZE], samples[CELL_SIZE + 16] = "";
	const char *type = profile_string(profile, profile->sample_types.items[table->type].type);
	double share = table->truncated ? table->truncated / table->shown.current : 0;
	scoped_free char *truncated = profile_hides_truncation(profile)
					      ? string_format("%s", "?")
					      : string_format("%.1f%%", percent_rounded_up(share));
	scoped_free char *loss = loss_describe(&profile->account);

	if (table->samples)
		snprintf(samples, sizeof(samples), " in %" PRId64 " samples", table->samples);

	scoped_free char *line = string_format("%s: %s%s; %s truncated%s", type,
					       sum_format(table, table->shown.current, current),
					       samples, truncated, loss);

	heading_line_write(table, line, file);
	if (table->has_base)
		change_write(table, file);

	double selected = table->has_base ? table->shown.base : table->shown.current;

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
}

static void comments_write(const struct table *table, FILE *file)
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
		    !comment_is_interpreter(comment))
			array_append(&comments, comment);
	}
	/* If a merge has many comments, none is shown, since the first few would mislead. */
	for (size_t i = 0; i < comments.count && comments.count <= MAX_COMMENTS; i++)
		heading_line_write(table, comments.items[i], file);
}

static void waits_write(const struct table *table, FILE *file)
{
	scoped_free char *states = table->has_waits ? state_sums_describe(&table->states) : NULL;
	scoped_free char *text = states ? string_format("States: %s\n", states) : NULL;
	char time[CELL_SIZE];
	double idle = 0;

	array_for_each(row, &table->idle)
		idle += (double)row->time;
	if (table->idle.count)
		text_append(&text, "",
			    "Idle threads (--idle shows them): %s more, most of it in %s\n",
			    sum_format(table, idle, time), table->idle.items[0].place);
	if (text)
		heading_lines_write(table, text, file);
}

static void heading_write(const struct table *table, FILE *file)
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
	if (table->has_folded_interpreter)
		heading_line_write(
			table,
			"The interpreter's frames are folded; --interpreter-frames shows them",
			file);
	/* Notices are never shortened. A terminal wraps them. */
	fputs(notices, file);
	if (profile->account.shortest_period != profile->account.longest_period &&
	    table->type == profile_find_type(profile, "samples"))
		fputs("These counts add up samples that were taken at different rates\n", file);
}

/* A table of waits has a column with the state in which most of a row's total was spent. */
static const char *state_format(const struct table *table, const struct row *row,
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

static void rows_write(const struct table *table, size_t count, FILE *file)
{
	static const char *const grains[] = { "function", "line", "file" };
	char self[CELL_SIZE], total[CELL_SIZE], self_share[CELL_SIZE], total_share[CELL_SIZE];
	char state[CELL_SIZE];
	size_t columns = table->options->columns, width = strlen("total");

	for (const struct row *row = table->rows.items; row < table->rows.items + count; row++) {
		width = MAX(width, strlen(value_format(table, row->self, table->is_signed, self)));
		width = MAX(width,
			    strlen(value_format(table, row->total, table->is_signed, total)));
	}
	fprintf(file, "\n%*s %8s  %*s %8s  %s%s\n", (int)width, "self", "self%", (int)width,
		"total", "total%", state_format(table, NULL, state), grains[table->options->grain]);
	for (const struct row *row = table->rows.items; row < table->rows.items + count; row++) {
		size_t used =
			fprintf(file, "%*s %8s  %*s %8s  %s", (int)width,
				value_format(table, row->self, table->is_signed, self),
				share_format(table, (double)row->self, self_share), (int)width,
				value_format(table, row->total, table->is_signed, total),
				share_format(table, (double)row->total, total_share),
				state_format(table, row, state));
		size_t room = MAX(columns, used + MIN_NAME_WIDTH) - used;
		scoped_free char *label = row_label(table, row->key);
		scoped_free char *fitted = text_shortened(label, columns ? room : SIZE_MAX);

		fprintf(file, "%s\n", fitted);
	}
}

/* Takes out of @whole what @profile has beyond the @shown totals. */
static struct totals totals_less_difference(struct totals whole, const struct profile *profile,
					    struct totals shown, size_t type)
{
	scoped_free struct totals *all = new_array(struct totals, profile->sample_types.count);

	profile_add_totals(profile, all);
	whole.current -= all[type].current - shown.current;
	whole.base -= all[type].base - shown.base;
	return whole;
}

void top_write(const struct profile *profile, const struct top_options *options, FILE *file)
{
	scoped(profile_drop) struct profile *folded =
		options->shows_interpreter ? NULL : profile_fold_interpreter(profile);

	profile = folded ?: profile;

	const struct profile *with_idle = profile;
	scoped(profile_drop) struct profile *busy =
		options->shows_idle ? NULL : profile_without_idle(profile);

	profile = busy ?: profile;

	struct table table = {
		.profile = profile,
		.options = options,
		.stacks = named_stacks_make(profile),
		.type = profile_default_type(profile),
		.has_folded_interpreter = folded != NULL,
	};
	size_t count = 0;

	samples_add(&table);
	if (profile->sample_types.count) {
		struct totals whole =
			options->unselected ? options->unselected[table.type] : table.shown;

		if (busy && options->unselected)
			whole = totals_less_difference(whole, with_idle, table.shown, table.type);
		if (busy)
			table.idle = wait_rows_make(with_idle, table.type, true);
		table.unit = profile_string(profile, profile->sample_types.items[table.type].unit);
		table.whole = totals_whole(whole);
		table.has_base = whole.base > 0;
		table.is_signed |= table.has_base;
	}
	if (table.rows.count)
		qsort_r(table.rows.items, table.rows.count, sizeof(struct row), row_compare,
			&table);
	while (count < table.rows.count &&
	       (table.rows.items[count].self || table.rows.items[count].total))
		count++;

	size_t shown = MIN(count, options->rows ?: count);

	heading_write(&table, file);
	if (count)
		rows_write(&table, shown, file);
	else
		fputs(table.is_signed ? "No change.\n" : "No samples.\n", file);
	if (shown < count)
		fprintf(file, "%zu more; -n 0 shows all\n", count - shown);
	named_stacks_deinit(&table.stacks);
	wait_rows_deinit(&table.idle);
	free(table.rows.items);
}
