#include "daemon/views/top_rows.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "daemon/profile/comparison.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/language.h"
#include "daemon/views/stack_names.h"

const char *const top_label_keys[] = { STATE_LABEL, IDLE_LABEL, NULL };

const char *top_grain_name(const struct top_options *options)
{
	static const char *const grains[] = { "function", "line", "file", "module" };

	return options->grain == TOP_BY_LABEL ? options->label : grains[options->grain];
}

static struct top_key frame_key(const struct top_table *table, const struct named_frame *frame)
{
	switch (table->options->grain) {
	case TOP_BY_LINE:
		return (struct top_key){ frame->name + 1, frame->file, 0, frame->line };
	case TOP_BY_FILE:
		return (struct top_key){ .file = frame->file,
					 .module = frame->file ? 0 : frame->module };
	case TOP_BY_MODULE:
		/* A marker such as [truncated: no-rule] or [comm: nginx] is no unknown code. */
		if (frame->module || *named_stacks_name(&table->stacks, frame->name) != '[' ||
		    !strcmp(named_stacks_name(&table->stacks, frame->name), "[unknown]"))
			return (struct top_key){ .module = frame->module };
		break;
	default:
		break;
	}
	return (struct top_key){ .name = frame->name + 1 };
}

static struct top_key label_key(struct top_table *table, uint32_t set)
{
	const struct profile_label *label =
		profile_find_label(table->profile, set, table->options->label);
	char number[PROFILE_NUMBER_SIZE];

	if (!label)
		return (struct top_key){ 0 };

	const char *text = profile_label_text(table->profile, label, number);

	/* The value is cut as --group-by cuts it, since many label sets may share one huge text. */
	scoped_free char *value = string_format("%.4096s", text);

	return (struct top_key){ .name = intern_add_string(&table->label_values, value) + 1 };
}

static const struct intern *names_of(const struct top_table *table)
{
	return table->options->grain == TOP_BY_LABEL ? &table->label_values : &table->stacks.names;
}

char *top_row_name(const struct top_table *table, const struct top_row *row)
{
	struct top_key key = row->key;
	const char *file = profile_string(table->profile, key.file);
	const char *path = profile_string(table->profile, key.module), *module = basename(path);

	if (key.name) {
		const char *name = intern_key(names_of(table), key.name - 1);

		return key.line ? string_format("%s %s:%" PRIu32, name, file, key.line)
				: string_format("%s%s%s", name, *file ? " " : "", file);
	}
	if (table->options->grain == TOP_BY_LABEL)
		return string_format("[no %s]", table->options->label);
	if (table->options->grain == TOP_BY_MODULE && *path)
		return string_format("%s", row->needs_path || !*module ? path : module);
	return *file || *module == '[' ? string_format("%s", *file ? file : module)
				       : string_format("[%s]", *module ? module : "unknown");
}

/*
 * Makes the rows, and returns the index of the row of each frame, or with TOP_BY_LABEL of each
 * label set. The caller frees the array.
 */
static uint32_t *rows_make(struct top_table *table)
{
	bool is_by_label = table->options->grain == TOP_BY_LABEL;
	size_t count =
		intern_count(is_by_label ? &table->profile->label_sets : &table->stacks.frames);
	uint32_t *rows = new_array(uint32_t, count);
	scoped(intern_deinit) struct intern keys = { 0 };

	for (size_t id = 0; id < count; id++) {
		struct top_key key =
			is_by_label ? label_key(table, id)
				    : frame_key(table, named_stacks_frame(&table->stacks, id));

		rows[id] = intern_add(&keys, &key, sizeof(key));
		if (rows[id] == table->rows.count)
			array_append(&table->rows, (struct top_row){ .key = key });
	}
	return rows;
}

static void cell_add(struct top_cell *cell, const struct top_cell *more)
{
	cell->value = value_add(cell->value, more->value);
	noise_sums_add(&cell->sums, &more->sums);
}

static void samples_add(struct top_table *table)
{
	const struct profile *profile = table->profile;
	scoped_free uint32_t *rows = rows_make(table);
	scoped_free bool *is_base = profile_find_base(profile);
	bool is_by_label = table->options->grain == TOP_BY_LABEL;

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		uint32_t set = profile_sample(profile, id)->label_set, flags = 0;
		struct top_cell cell = { profile_values(profile, id)[table->type],
					 noise_sums_of(&table->noise, profile, id, is_base[set]) };
		size_t state = label_set_state(profile, set);
		struct top_row *row = is_by_label ? &table->rows.items[rows[set]] : NULL;

		if (row) {
			cell_add(&row->total, &cell);
			row->states.of[state] += (double)value_size(cell.value);
		}
		named_stacks_expand(&table->stacks, id);
		array_for_each(frame, &table->stacks.stack) {
			flags |= named_stacks_frame(&table->stacks, *frame)->flags;
			if (is_by_label)
				continue;
			row = &table->rows.items[rows[*frame]];
			if (take_replacing(row->last_sample, id + 1) == id + 1)
				continue;
			cell_add(&row->total, &cell);
			row->states.of[state] += (double)value_size(cell.value);
		}
		if (row)
			cell_add(&row->self, &cell);
		noise_sums_add(&table->sums, &cell.sums);
		if (flags & FRAME_TRUNCATED)
			totals_add(&table->truncated, cell.sums.amount);
		table->is_signed |= cell.value < 0;
		if (is_base[set])
			continue;
		table->states.of[state] += (double)value_size(cell.value);
		table->has_waits |=
			cell.value && state != RUNNING_INDEX && state < STATE_NAME_COUNT;
	}
}

/* Only the start is compared, so that crafted texts cannot make a sort take hours. */
static int text_compare(const struct intern *texts, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strncmp(intern_key(texts, a), intern_key(texts, b), PATH_MAX) ?: COMPARE(a, b);
}

/* Rows with equal values go by their texts, because ids depend on the tool that wrote the file. */
static int key_compare(const struct top_table *table, struct top_key a, struct top_key b)
{
	const struct intern *strings = &table->profile->strings;

	if (a.name != b.name)
		return a.name && b.name ? text_compare(names_of(table), a.name - 1, b.name - 1)
					: COMPARE(b.name, a.name);
	if (a.file != b.file)
		return text_compare(strings, a.file, b.file);
	return text_compare(strings, a.module, b.module) ?: COMPARE(a.line, b.line);
}

static int row_compare(const void *left, const void *right, void *context)
{
	const struct top_table *table = context;
	const struct top_row *a = left, *b = right;
	int by_self = COMPARE(value_size(b->self.value), value_size(a->self.value));
	int by_total = COMPARE(value_size(b->total.value), value_size(a->total.value));
	int by_values = table->options->order == TOP_BY_TOTAL ? by_total ?: by_self : by_self ?: by_total;

	return by_values ?: key_compare(table, a->key, b->key);
}

/* Rows without samples are dropped, since they would count as tests of noise. */
static void rows_order(struct top_table *table)
{
	size_t kept = 0;

	array_for_each(row, &table->rows) {
		if (!totals_sides(row->total.sums.amount))
			continue;
		table->changed_count += row->self.value || row->total.value;
		table->rows.items[kept++] = *row;
	}
	table->rows.count = kept;
	if (kept)
		qsort_r(table->rows.items, kept, sizeof(struct top_row), row_compare, table);
}

static void namesakes_mark(struct top_table *table)
{
	scoped(intern_deinit) struct intern names = { 0 };
	scoped_free size_t *first = new_array(size_t, table->rows.count);

	for (size_t at = 0; at < table->rows.count; at++) {
		struct top_row *row = &table->rows.items[at];
		size_t known = intern_count(&names);
		uint32_t name = intern_add_string(
			&names, basename(profile_string(table->profile, row->key.module)));

		if (name == known)
			first[name] = at;
		else
			row->needs_path = table->rows.items[first[name]].needs_path = true;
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

struct top_table top_table_make(const struct profile *profile, const struct top_options *options)
{
	struct top_table table = { .options = options, .unit = "" };

	table.folded = options->shows_interpreter ? NULL : profile_fold_interpreter(profile);

	const struct profile *with_idle = table.folded ?: profile;

	table.busy = options->shows_idle ? NULL : profile_without_idle(with_idle);
	table.profile = profile = table.busy ?: with_idle;
	if (!profile->sample_types.count)
		return table;
	table.stacks = named_stacks_make(profile);
	table.type = profile_default_type(profile);
	table.unit = profile_string(profile, profile->sample_types.items[table.type].unit);
	table.seconds = profile_common_seconds(profile);
	table.noise = noise_model_make(profile, table.type);
	samples_add(&table);
	rows_order(&table);
	if (options->grain == TOP_BY_MODULE)
		namesakes_mark(&table);

	struct totals shown = table.sums.amount;
	struct totals whole = options->unselected ? options->unselected[table.type] : shown;

	if (table.busy && options->unselected)
		whole = totals_less_difference(whole, with_idle, shown, table.type);
	if (table.busy)
		table.idle = wait_rows_make(with_idle, table.type, true);
	table.whole = totals_whole(whole);
	table.has_base = whole.base > 0;
	table.is_signed |= table.has_base;
	return table;
}

void top_table_deinit(struct top_table *table)
{
	named_stacks_deinit(&table->stacks);
	intern_deinit(&table->label_values);
	wait_rows_deinit(&table->idle);
	free(table->rows.items);
	profile_free(table->folded);
	profile_free(table->busy);
}

double top_idle_sum(const struct top_table *table)
{
	double sum = 0;

	array_for_each(row, &table->idle)
		sum += (double)row->time;
	return sum;
}

const char *top_noise_remark(const struct top_table *table)
{
	if (!table->has_base || !table->rows.count)
		return NULL;
	if (!table->noise.has_counts)
		return "The input has no counts of samples, so it is not known which changes are within sampling noise";
	return table->noise.is_assumed
		       ? "To judge sampling noise, the input's numbers are taken for counts of samples"
		       : NULL;
}
