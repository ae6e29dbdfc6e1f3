/* `unspool report`: reads profiles, selects and compares, and writes one of the formats. */
#include <ctype.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/report/report_base.h"
#include "daemon/cli/report/report_growth.h"
#include "daemon/cli/report/report_input.h"
#include "daemon/cli/report/report_rows.h"
#include "daemon/formats/folded.h"
#include "daemon/os/output_file.h"
#include "daemon/profile/comparison.h"
#include "daemon/profile/idle_threads.h"
#include "daemon/profile/language.h"
#include "daemon/profile/noise.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/reshape.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/stripped_files.h"

/* On a terminal, the table leaves room for its heading, its last line and the shell's prompt. */
#define LINES_BESIDE_ROWS 10
#define MIN_ROWS 10

static bool shows_idle(const struct report_options *options)
{
	return options->shows_idle ||
	       (options->top.label && !strcmp(options->top.label, IDLE_LABEL));
}

/* The table, the page and --fail-above leave out idle threads, so these count for neither total. */
static void normalize(struct report_input *input, const struct report_options *options)
{
	size_t width = input->profile->sample_types.count;
	bool hides_idle = !shows_idle(options) &&
			  (options->format->folds_interpreter || options->compare.has_threshold);
	scoped(profile_drop) struct profile *busy =
		hides_idle ? profile_without_idle(input->profile) : NULL;
	scoped_free struct totals *totals = new_array(struct totals, width);
	scoped_free struct totals *with_idle = new_array(struct totals, width);

	if (busy) {
		profile_add_totals(busy, totals);
		profile_add_totals(input->profile, with_idle);
	}
	for (size_t type = 0; type < width; type++) {
		totals[type].current += input->totals.items[type].current - with_idle[type].current;
		totals[type].base += input->totals.items[type].base - with_idle[type].base;
	}
	profile_scale_to_base(input->profile, totals, options->format->has_rows);
}

/* Applies --relative, and --normalize or --per-second. */
static int totals_apply(struct report_input *input, const struct report_options *options)
{
	if (options->relative) {
		array_for_each(totals, &input->totals)
			*totals = (struct totals){ 0 };
		profile_add_totals(input->profile, input->totals.items);
	}
	if (options->normalize)
		normalize(input, options);

	int r = options->compare.per_second
			? profile_scale_per_second(input->profile, input->totals.items,
						   options->format->has_rows)
			: 0;

	return r < 0 ? error_set(r,
				 "cannot compare per second, because %s; widen its range of time",
				 error_message(r))
		     : 0;
}

/* Logs the range of time and the unit, which the other formats show in their headings. */
static void folded_remarks_log(const struct profile *profile, const struct report_options *options)
{
	struct account account = profile_account(profile);
	scoped_free char *span = span_describe(account.start, account.end);
	size_t type = folded_type(profile), counts = profile_find_type(profile, "samples");

	if (span && sources_have_range(&options->current))
		log_remark("the profiles in that range cover %s", span);
	if (options->compare.per_second)
		log_remark("the numbers are for %.2f s of wall time",
			   profile_common_seconds(profile));
	if (counts < profile->sample_types.count && type != counts)
		log_remark("the numbers are %s/%s, not counts of samples",
			   profile_string(profile, profile->sample_types.items[type].type),
			   profile_string(profile, profile->sample_types.items[type].unit));
}

/*
 * Logs the profile's notices if the format has no place for them. A notice of files that could not
 * be read is logged with every format, because a damaged file needs attention. With --fail-above
 * all are logged, because nobody reads the report of a check that passes.
 */
static void notices_log(const struct profile *profile, const struct report_options *options)
{
	bool is_folded = !options->format->has_notices;
	scoped_free char *text = is_folded || options->compare.has_threshold
					 ? profile_notices(profile)
					 : profile_missing_files(profile);

	for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));)
		log_warning("%c%s", tolower((unsigned char)*line), line + 1);
	if (is_folded && report_shows_remarks(options))
		folded_remarks_log(profile, options);
}

/* A stripped interpreter needs no remark while its frames are folded. */
static void missing_names_log(const struct profile *profile, const struct report_options *options)
{
	bool folds = options->format->folds_interpreter && !options->shows_interpreter;
	scoped(profile_drop) struct profile *folded =
		folds ? profile_fold_interpreter(profile) : NULL;

	stripped_files_log(folded ?: profile, profile_default_type(profile));
}

/* Fits the table to the terminal. As with ls, COLUMNS applies to a pipe too. */
static void terminal_fit(struct top_options *top, const struct report_options *options,
			 const struct output_file *output)
{
	struct winsize window = { 0 };
	uint64_t columns;

	if (output->stream < 0 || options->format == output_format_named("json"))
		return;
	if (isatty(output->stream)) {
		ioctl(output->stream, TIOCGWINSZ, &window);
		top->columns = window.ws_col ?: 80;
		if (!options->has_rows)
			top->rows = window.ws_row > LINES_BESIDE_ROWS + MIN_ROWS
					    ? window.ws_row - LINES_BESIDE_ROWS
					    : MIN_ROWS;
	}
	if (parse_number(getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns))
		top->columns = columns;
}

static char *sources_describe(const struct report_sources *sources)
{
	const char *first =
		strcmp(sources->paths.items[0], "-") ? sources->paths.items[0] : "stdin";

	first = *basename(first) ? basename(first) : first;
	return sources->paths.count > 1
		       ? string_format("%s and %zu more", first, sources->paths.count - 1)
		       : string_format("%s", first);
}

static char *title_make(const struct report_options *options)
{
	scoped_free char *current = sources_describe(&options->current);

	if (!options->base.paths.count)
		return take(current);

	scoped_free char *base = sources_describe(&options->base);

	if (options->compare.per_second)
		return string_format("%s against %s, scaled to equal lengths of time", current,
				     base);
	return string_format("%s against %s%s", current, base,
			     options->normalize ? ", scaled to equal totals" : "");
}

static struct top_options top_options_make(const struct report_input *input,
					   const struct report_options *options)
{
	struct top_options top = options->top;

	top.note = options->note;
	top.shows_interpreter = options->shows_interpreter;
	top.shows_idle = shows_idle(options);
	top.unselected = input->totals.items;
	return top;
}

/*
 * To judge noise, the loader may have kept the counts of samples before the type that was asked
 * for. They stay only for the formats that mark noise.
 */
static int counts_drop(struct profile **profile, const struct report_options *options)
{
	if (!options->sample_type || options->format->has_rows ||
	    (*profile)->sample_types.count < 2)
		return 0;
	if (report_is_page_of_difference(options) &&
	    noise_model_make(*profile, profile_default_type(*profile)).has_counts)
		return 0;
	return profile_narrow(profile, NULL);
}

static int report_write(struct report_input *input, const struct report_options *options,
			const struct growth *growth, const struct output_file *output)
{
	int r = counts_drop(&input->profile, options);

	if (r < 0)
		return r;

	scoped_free char *title = title_make(options);
	scoped_free char *pane =
		options->has_source
			? source_pane_make(&input->profile, &options->code, options->debug_dirs)
			: NULL;
	struct output content = {
		.profile = input->profile,
		.format = options->format,
		.path = options->output,
		.top = top_options_make(input, options),
		.page = { .title = options->title ?: title,
			  .note = options->note,
			  .appendix = pane,
			  .splits_places = options->has_source,
			  .has_base = options->base.paths.count > 0,
			  .shows_interpreter = options->shows_interpreter,
			  .shows_idle = options->shows_idle,
			  .has_wakers = options->shows_wakers },
	};

	content.top.growth = growth;
	terminal_fit(&content.top, options, output);

	const char *name = strcmp(options->output, "-") ? options->output : "the report";

	r = output_file_write(output, output_write, &content);
	if (error_has_message(r))
		return error_set(r, "cannot write %s: %s", name, error_message(r));
	if (r < 0 && r != -EPIPE)
		return error_set(
			r, "cannot write %s: %m; free some space, or choose another file with -o",
			name);
	return r;
}

static int inputs_check(const struct output_file *output, const struct report_sources *sources)
{
	array_for_each(path, &sources->paths) {
		int r = output_check_input(output, *path);

		if (r < 0)
			return r;
	}
	return 0;
}

static int output_open(struct output_file *output, const struct report_options *options)
{
	int r = output_file_open(output, options->output, "-o");

	if (r < 0)
		return r;
	r = inputs_check(output, &options->current);
	return r < 0 ? r : inputs_check(output, &options->base);
}

/* Reads and merges the inputs, subtracts the base, and selects the samples. */
static int input_prepare(struct report_input *input, const struct report_options *options,
			 const char **obstacle)
{
	int r = report_input_load(input, &options->current, options);

	if (r < 0)
		return r;
	if (options->base.paths.count) {
		r = report_base_subtract(input, options, obstacle);
		if (r < 0)
			return r;
	}
	r = input_facts_check_label(&input->facts, options->top.label);
	if (r == 0 && patterns_may_name_rows(options))
		r = rows_select(&input->profile, options);
	return r < 0 ? r : totals_apply(input, options);
}

/* Writes the report whatever the result of the check is, and returns the exit status. */
static int report_check_and_write(struct report_input *input, const struct report_options *options,
				  const char *obstacle, const struct output_file *output)
{
	struct top_options top = top_options_make(input, options);
	scoped(growth_deinit) struct growth growth =
		growth_check(input->profile, &top, options->compare.threshold, obstacle);
	int r = report_write(input, options, &growth, output);

	/* A reader that has seen enough of the report does not change the result. */
	return r < 0 && r != -EPIPE ? r : growth_log(&growth);
}

static int report_make(const struct report_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(report_input_deinit) struct report_input input = { 0 };
	const char *obstacle = NULL;
	int r = output_open(&output, options);

	if (r < 0)
		return r;
	r = input_prepare(&input, options, &obstacle);
	if (r < 0)
		return r;
	notices_log(input.profile, options);
	if (!options->has_source)
		debug_dirs_warn_unused(options->debug_dirs);
	/* Scripts and timed jobs take any output on stderr for a warning. */
	if (isatty(STDERR_FILENO) && !log_is_quiet())
		missing_names_log(input.profile, options);
	if (options->note && input.file_count && !intern_count(&input.profile->samples))
		log_warning("no sample is selected; --group-by KEY shows the values of a label");
	r = intern_count(&input.profile->samples) ? 0 : earlier_file_rescue(&output);
	if (r < 0)
		return r;
	output_hide_registers(&output, input.profile);
	for (size_t i = options->group_keys.count; i--;)
		profile_group(&input.profile, options->group_keys.items[i]);
	return options->compare.has_threshold
		       ? report_check_and_write(&input, options, obstacle, &output)
		       : report_write(&input, options, NULL, &output);
}

static int report_main(int argc, char **argv)
{
	scoped(report_options_deinit) struct report_options options = { 0 };
	int r = report_options_parse(&options, argc, argv);

	if (r < 0)
		return r;
	r = report_make(&options);
	/* A program such as `head` may close the pipe early, which needs no message. */
	return r == -EPIPE ? EXIT_OWN_FAILURE : r;
}

const struct command report_command = {
	.name = "unspool report",
	.summary = "show profiles as a table or a flame graph; merge and compare them",
	.usage = "unspool report [OPTION]... [FILE | FOLDER | -]...",
	.description =
		"Merges pprof files or folded text, and shows where the time went. Without a FILE or a FOLDER, it reads " DEFAULT_PROFILE_PATH
		".",
	.epilogue =
		"The values of the options that select by a label may have the wildcards * and ?. Repeat an option to allow several values. The exit status is 0, or 3 if --fail-above finds growth, or 125 on failure.",
	.options = report_option_table,
	.operands = OPERANDS_FILES,
	.run = report_main,
};
