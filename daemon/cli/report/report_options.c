#include "daemon/cli/report/report_options.h"

#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/base/parse_time.h"
#include "daemon/base/text.h"
#include "daemon/cli/arguments.h"
#include "daemon/cli/output/output_checks.h"

static const char usage[] =
	"Usage: unspool report [OPTION]... [FILE | FOLDER | -]...\n"
	"\n"
	"Merges pprof files or folded text (by default profile.pb.gz), and shows where the time went.\n"
	"\n"
	"Reading:\n"
	"      --since TIME        only profiles that end after TIME: \"2026-03-14 03:12\", 03:12, 2h\n"
	"      --until TIME        only profiles that start before TIME\n"
	"      --sample-type NAME  keep only that type, such as samples or alloc_space\n"
	"\n"
	"Selecting (a value may have * and ?; repeat an option to allow several):\n"
	"  -p, --pid PID[,PID]     also -t, --tid\n"
	"      --comm NAME         also --thread NAME, --cgroup PATH and --unit NAME\n"
	"      --label KEY=VALUE   any other label\n"
	"      --focus REGEX       only stacks with a matching function or file\n"
	"      --ignore REGEX      no stacks with a matching function or file\n"
	"      --relative          shares are of the selection, not of the whole\n"
	"      --group-by KEY[,KEY]  put those labels at the root of each stack\n"
	"\n"
	"Comparing:\n"
	"      --base FILE         show the change from FILE, or from a folder\n"
	"      --base-since TIME   also --base-until; without --base, of the same folder\n"
	"      --normalize         first scale to the base's total\n"
	"\n"
	"Output:\n"
	"  -o, --output FILE       .html, .folded, .pb.gz and .txt choose the format (stdout)\n"
	"      --format FORMAT     top, folded, html or pprof (top)\n"
	"      --by WHAT           top's rows: function, line or file (function)\n"
	"      --sort COLUMN       self or total (self)\n"
	"  -n, --limit ROWS        0 for all (what fits a terminal; else all)\n"
	"      --title TEXT        of the page\n";

enum {
	OPTION_BASE = 256,
	OPTION_BASE_SINCE,
	OPTION_BASE_UNTIL,
	OPTION_BY,
	OPTION_CGROUP,
	OPTION_COMM,
	OPTION_FOCUS,
	OPTION_FORMAT,
	OPTION_GROUP_BY,
	OPTION_IGNORE,
	OPTION_LABEL,
	OPTION_NORMALIZE,
	OPTION_RELATIVE,
	OPTION_SAMPLE_TYPE,
	OPTION_SINCE,
	OPTION_SORT,
	OPTION_THREAD,
	OPTION_TITLE,
	OPTION_UNIT,
	OPTION_UNTIL,
};

static const struct option long_options[] = {
	{ "base", required_argument, NULL, OPTION_BASE },
	{ "base-since", required_argument, NULL, OPTION_BASE_SINCE },
	{ "base-until", required_argument, NULL, OPTION_BASE_UNTIL },
	{ "by", required_argument, NULL, OPTION_BY },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "comm", required_argument, NULL, OPTION_COMM },
	{ "focus", required_argument, NULL, OPTION_FOCUS },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "group-by", required_argument, NULL, OPTION_GROUP_BY },
	{ "help", no_argument, NULL, 'h' },
	{ "ignore", required_argument, NULL, OPTION_IGNORE },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "limit", required_argument, NULL, 'n' },
	{ "normalize", no_argument, NULL, OPTION_NORMALIZE },
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, 'p' },
	{ "relative", no_argument, NULL, OPTION_RELATIVE },
	{ "sample-type", required_argument, NULL, OPTION_SAMPLE_TYPE },
	{ "since", required_argument, NULL, OPTION_SINCE },
	{ "sort", required_argument, NULL, OPTION_SORT },
	{ "thread", required_argument, NULL, OPTION_THREAD },
	{ "tid", required_argument, NULL, 't' },
	{ "title", required_argument, NULL, OPTION_TITLE },
	{ "unit", required_argument, NULL, OPTION_UNIT },
	{ "until", required_argument, NULL, OPTION_UNTIL },
	{ 0 },
};

struct parser {
	struct report_options *options;
	struct time_range_text range, base_range;
	char *focus, *ignore;
};

static const char *option_name(int option)
{
	const struct option *entry = long_options;

	while (entry->val != option)
		entry++;
	return entry->name;
}

static void note_add(struct report_options *options, int option)
{
	scoped_free char *before = options->note, *word = text_shell_word(optarg);

	options->note = string_format("%s --%s %s", before ?: "With", option_name(option), word);
}

static int range_parse(const struct time_range_text *text, uint64_t now,
		       struct report_sources *sources)
{
	return parse_time_range(text, now, &sources->since, &sources->until);
}

/* Commas, or the spaces and newlines that pidof and pgrep print. */
static int ids_add(struct filter *filter, const char *key)
{
	scoped_free char *copy = allocated(strdup(optarg)), *flag = string_format("--%s", key);
	size_t before = filter->labels.count;
	bool valid = true;
	uint64_t id;

	for (char *rest = copy, *word; valid && (word = strtok_r(rest, ", \t\n", &rest));) {
		valid = parse_number(word, 0, INT32_MAX, &id);
		filter_add_label(filter, key, word);
	}
	return option_expect(valid && filter->labels.count > before, flag,
			     "numbers with commas between them");
}

static int label_add(struct filter *filter)
{
	const char *equals = strchrnul(optarg, '=');
	scoped_free char *key = allocated(strndup(optarg, equals - optarg));

	if (*equals)
		filter_add_label(filter, key, equals + 1);
	return option_expect(*key && *equals, "--label", "KEY=VALUE, such as unwind=complete");
}

/* Each is compiled alone first, so that a message shows what was typed. */
static int pattern_add(struct pattern_texts *texts, char **alternatives, struct pattern **pattern,
		       int option)
{
	scoped_free char *before = take(*alternatives);

	array_append(texts, optarg);
	pattern_free(take(*pattern));
	*alternatives = string_format("%s%s(?:%s)", before ?: "", before ? "|" : "", optarg);

	int r = pattern_compile(optarg, pattern);

	if (r == 0 && before) {
		pattern_free(take(*pattern));
		r = pattern_compile(*alternatives, pattern);
	}
	return r < 0 ? error_set(r, "--%s: %s", option_name(option), error_message(r)) : 0;
}

static int selection_parse(struct parser *parser, int option)
{
	struct filter *filter = &parser->options->filter;

	note_add(parser->options, option);
	switch (option) {
	case 'p':
	case 't':
		return ids_add(filter, option_name(option));
	case OPTION_LABEL:
		return label_add(filter);
	case OPTION_FOCUS:
		return *optarg ? pattern_add(&parser->options->focus, &parser->focus,
					     &filter->focus, option)
			       : 0;
	case OPTION_IGNORE:
		return *optarg ? pattern_add(&parser->options->ignore, &parser->ignore,
					     &filter->ignore, option)
			       : 0;
	default:
		filter_add_label(filter, option_name(option), optarg);
		return 0;
	}
}

static int option_parse(void *context, int option)
{
	static const char *const grains[] = { "function", "line", "file", NULL };
	static const char *const orders[] = { "self", "total", NULL };
	struct parser *parser = context;
	struct report_options *options = parser->options;
	uint64_t number = 0;
	int choice;

	switch (option) {
	case 'h':
		fputs(usage, stdout);
		return 1;
	case 'o':
		options->output = optarg;
		return 0;
	case 'n':
		options->has_rows = parse_number(optarg, 0, INT32_MAX, &number);
		options->top.rows = number;
		return option_expect(options->has_rows, "-n", "a number of rows, or 0 for all");
	case OPTION_FORMAT:
		choice = choice_find(optarg,
				     (const char *[]){ "top", "folded", "html", "pprof", NULL });
		options->format = &output_formats[choice < 0 ? 0 : choice];
		options->has_format = true;
		return option_expect(choice >= 0, "--format", "top, folded, html or pprof");
	case OPTION_BY:
		options->top.grain = choice = choice_find(optarg, grains);
		return option_expect(choice >= 0, "--by", "function, line or file");
	case OPTION_SORT:
		choice = choice_find(optarg, orders);
		options->top.by_total = choice == 1;
		return option_expect(choice >= 0, "--sort", "self or total");
	case OPTION_TITLE:
		options->title = optarg;
		return 0;
	case OPTION_SAMPLE_TYPE:
		options->sample_type = optarg;
		return 0;
	case OPTION_GROUP_BY:
		for (char *rest = optarg, *key; (key = strtok_r(rest, ", ", &rest));)
			array_append(&options->group_keys, key);
		return 0;
	case OPTION_BASE:
		array_append(&options->base.paths, optarg);
		return 0;
	case OPTION_NORMALIZE:
		options->normalize = true;
		return 0;
	case OPTION_RELATIVE:
		options->relative = true;
		return 0;
	case OPTION_SINCE:
		parser->range.since = optarg;
		return 0;
	case OPTION_UNTIL:
		parser->range.until = optarg;
		return 0;
	case OPTION_BASE_SINCE:
		parser->base_range.since = optarg;
		return 0;
	case OPTION_BASE_UNTIL:
		parser->base_range.until = optarg;
		return 0;
	default:
		return selection_parse(parser, option);
	}
}

static size_t stdin_count(const struct report_sources *sources)
{
	size_t count = 0;

	array_for_each(path, &sources->paths)
		count += !strcmp(*path, "-");
	return count;
}

static int options_check(const struct report_options *options)
{
	if (options->normalize && !options->base.paths.count)
		return error_set(EINVAL, "--normalize has nothing to scale to; add --base FILE");
	if (stdin_count(&options->current) + stdin_count(&options->base) > 1)
		return error_set(EINVAL, "stdin can be read only once; give \"-\" once");
	if (!options->has_format && output_check_format(options->output) < 0)
		return -EINVAL;
	if (options->format->is_gzipped && !strcmp(options->output, "-") && isatty(STDOUT_FILENO))
		return error_set(EINVAL, "pprof is not for a terminal; add -o FILE.pb.gz");
	return 0;
}

int report_options_parse(struct report_options *options, int argc, char **argv)
{
	struct parser parser = { .options = options,
				 .range.prefix = "--",
				 .base_range.prefix = "--base-" };
	uint64_t now = clock_now(CLOCK_REALTIME);

	*options = (struct report_options){ .current.until = UINT64_MAX,
					    .base.until = UINT64_MAX,
					    .output = "-" };

	int r = options_parse(argc, argv, "report", ":hn:o:p:t:", long_options, option_parse,
			      &parser);

	free(parser.focus);
	free(parser.ignore);
	r = r ?: range_parse(&parser.range, now, &options->current) ?: range_parse(&parser.base_range, now, &options->base);
	if (r)
		return r;
	for (int i = optind; i < argc; i++)
		array_append(&options->current.paths, argv[i]);
	if (!options->current.paths.count)
		array_append(&options->current.paths, "profile.pb.gz");
	if (!options->base.paths.count && sources_have_range(&options->base)) {
		array_for_each(path, &options->current.paths)
			array_append(&options->base.paths, *path);
	}
	if (!options->has_format)
		options->format = output_format_of_path(options->output, "top");
	return options_check(options);
}

void report_options_deinit(struct report_options *options)
{
	free(options->current.paths.items);
	free(options->base.paths.items);
	free(options->group_keys.items);
	free(options->focus.items);
	free(options->ignore.items);
	free(options->note);
	filter_deinit(&options->filter);
}
