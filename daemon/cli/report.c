/* `unspool report`: reads profiles, selects and compares, and writes one of the formats. */
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/report_input.h"
#include "daemon/export/output_file.h"
#include "daemon/profile/reshape.h"

/* The heading, the line that counts what is left out, and the prompt. */
enum {
	LINES_BESIDE_ROWS = 10,
	MIN_ROWS = 10
};

static int input_load(struct report_input *input, const struct report_sources *sources,
		      const struct report_options *options)
{
	int r = report_input_load(input, sources, options);

	if (r == 0 && options->relative) {
		array_for_each(totals, &input->totals)
			*totals = (struct totals){ 0 };
		profile_add_totals(input->profile, input->totals.items);
	}
	return r;
}

static int base_subtract(struct report_input *input, const struct report_options *options)
{
	scoped(report_input_deinit) struct report_input base = { 0 };
	scoped_free char *error = NULL;
	int r = input_load(&base, &options->base, options);

	if (r < 0)
		return r;
	for (size_t type = 0; type < base.totals.count; type++) {
		if (type == input->totals.count)
			array_append(&input->totals, (struct totals){ 0 });

		struct totals *totals = &input->totals.items[type];

		totals->base = base.totals.items[type].current;
		if (options->normalize && totals->current > 0 && totals->base > 0)
			profile_scale(input->profile, type, totals->base / totals->current);
	}
	r = profile_subtract(input->profile, base.profile, &error);
	if (r < 0)
		return log_error(
			r,
			"cannot compare with %s: %s; choose one that all have with --sample-type",
			options->base.paths.items[0], error);
	return 0;
}

/* As ls does: COLUMNS counts wherever the output goes. */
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
	scoped_free char *error = NULL, *title = title_make(options);
	struct document document = {
		.profile = input->profile,
		.format = options->format,
		.top = options->top,
		.page = { .title = options->title ?: title, .note = options->note },
		.error = &error,
	};

	document.top.note = options->note;
	document.top.unselected = input->totals.items;
	terminal_fit(&document.top, options, output);

	const char *name = strcmp(options->output, "-") ? options->output : "the report";
	int r = output_file_write(output, document_write, &document);

	if (r < 0 && error)
		return log_error(r, "cannot write %s: %s", name, error);
	if (r < 0 && r != -EPIPE)
		return log_error(
			r, "cannot write %s: %m; free some space, or choose another file with -o",
			name);
	return r;
}

static int report_make(const struct report_options *options)
{
	scoped(output_file_close) struct output_file output = { .folder = -1, .stream = -1 };
	scoped(report_input_deinit) struct report_input input = { 0 };
	int r = output_file_open(&output, options->output, "-o")
			?: input_load(&input, &options->current, options);

	if (r == 0 && options->base.paths.count)
		r = base_subtract(&input, options);
	if (r < 0)
		return r;
	if (options->note && input.file_count && !intern_count(&input.profile->samples))
		log_warning("no sample is selected; --group-by KEY shows the values of a label");
	for (size_t i = options->group_keys.count; i--;)
		profile_group(&input.profile, options->group_keys.items[i]);
	return report_write(&input, options, &output);
}

int report_main(int argc, char **argv)
{
	scoped(report_options_deinit) struct report_options options = { 0 };
	int r = report_options_parse(&options, argc, argv);

	/* Names are UTF-8 whatever the user's locale is. This gives their widths on a terminal. */
	setlocale(LC_CTYPE, "C.UTF-8");
	return (r ?: report_make(&options)) < 0 ? EXIT_OWN_FAILURE : 0;
}
