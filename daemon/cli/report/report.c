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
#include "daemon/cli/report/report_input.h"
#include "daemon/cli/report/report_rows.h"
#include "daemon/formats/folded.h"
#include "daemon/os/output_file.h"
#include "daemon/profile/language.h"
#include "daemon/profile/notices.h"
#include "daemon/profile/reshape.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/stripped_files.h"

/* On a terminal, the table leaves room for its heading, its last line and the shell's prompt. */
#define LINES_BESIDE_ROWS 10
#define MIN_ROWS 10

/* Applies --relative and --normalize. */
static void totals_apply(struct report_input *input, const struct report_options *options)
{
	if (options->relative) {
		array_for_each(totals, &input->totals)
			*totals = (struct totals){ 0 };
		profile_add_totals(input->profile, input->totals.items);
	}
	for (size_t type = 0; options->normalize && type < input->totals.count; type++) {
		struct totals totals = input->totals.items[type];

		if (totals.current > 0 && totals.base > 0)
			profile_scale(input->profile, type, totals.base / totals.current);
	}
}

/* Logs the range of time and the unit, which the other formats show in their headings. */
static void folded_remarks_log(const struct profile *profile, const struct report_options *options)
{
	struct account account = profile_account(profile);
	scoped_free char *span = span_describe(account.start, account.end);
	size_t type = folded_type(profile), counts = profile_find_type(profile, "samples");

	if (span && sources_have_range(&options->current))
		log_message(0, "the profiles in that range cover %s", span);
	if (counts < profile->sample_types.count && type != counts)
		log_message(0, "the numbers are %s/%s, not counts of samples",
			    profile_string(profile, profile->sample_types.items[type].type),
			    profile_string(profile, profile->sample_types.items[type].unit));
}

/*
 * Logs the profile's notices if the format has no place for them. A notice of files that could not
 * be read is logged with every format, because a damaged file needs attention.
 */
static void notices_log(const struct profile *profile, const struct report_options *options)
{
	bool is_folded = !options->format->has_notices;
	scoped_free char *text =
		is_folded ? profile_notices(profile) : profile_missing_files(profile);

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

	if (output->stream < 0)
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

	return string_format("%s against %s%s", current, base,
			     options->normalize ? ", scaled to equal totals" : "");
}

static int report_write(const struct report_input *input, const struct report_options *options,
			const struct output_file *output)
{
	scoped_free char *title = title_make(options);
	struct output content = {
		.profile = input->profile,
		.format = options->format,
		.top = options->top,
		.page = { .title = options->title ?: title,
			  .note = options->note,
			  .has_base = options->base.paths.count > 0,
			  .shows_interpreter = options->shows_interpreter,
			  .shows_idle = options->shows_idle,
			  .has_wakers = options->shows_wakers },
	};

	content.top.note = options->note;
	content.top.shows_interpreter = options->shows_interpreter;
	content.top.shows_idle = options->shows_idle;
	content.top.unselected = input->totals.items;
	terminal_fit(&content.top, options, output);

	const char *name = strcmp(options->output, "-") ? options->output : "the report";
	int r = output_file_write(output, output_write, &content);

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
static int input_prepare(struct report_input *input, const struct report_options *options)
{
	int r = report_input_load(input, &options->current, options);

	if (r < 0)
		return r;
	if (options->base.paths.count) {
		r = report_base_subtract(input, options);
		if (r < 0)
			return r;
	}
	return patterns_may_name_rows(options) ? rows_select(&input->profile, options) : 0;
}

static int report_make(const struct report_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(report_input_deinit) struct report_input input = { 0 };
	int r = output_open(&output, options);

	if (r < 0)
		return r;
	r = input_prepare(&input, options);
	if (r < 0)
		return r;
	totals_apply(&input, options);
	notices_log(input.profile, options);
	debug_dirs_warn_unused(options->debug_dirs);
	/* Scripts and timed jobs take any output on stderr for a warning. */
	if (isatty(STDERR_FILENO))
		missing_names_log(input.profile, options);
	if (options->note && input.file_count && !intern_count(&input.profile->samples))
		log_warning("no sample is selected; --group-by KEY shows the values of a label");
	r = intern_count(&input.profile->samples) ? 0 : earlier_file_rescue(&output);
	if (r < 0)
		return r;
	output_hide_registers(&output, input.profile);
	for (size_t i = options->group_keys.count; i--;)
		profile_group(&input.profile, options->group_keys.items[i]);
	return report_write(&input, options, &output);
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
		"The values of the options that select by a label may have the wildcards * and ?. Repeat an option to allow several values.",
	.options = report_option_table,
	.operands = OPERANDS_FILES,
	.run = report_main,
};
