/* `unspool spe dump` */
#include "daemon/base/log.h"
#include "daemon/cli/arguments.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/sources/spe/dump.h"

static const char usage[] =
	"Usage: unspool spe dump [OPTION]... FILE\n"
	"\n"
	"Prints the SPE data in a perf.data file or a raw buffer. FILE may be - for stdin.\n"
	"\n"
	"      --format FORMAT     text: a packet a line, as `perf report -D` prints it; jsonl or\n"
	"                          csv: a record a row (text)\n"
	"      --headings          in text, give each chunk's size and CPU before its packets\n";

enum {
	OPTION_FORMAT = 256,
	OPTION_HEADINGS,
};

static const struct option long_options[] = {
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "headings", no_argument, NULL, OPTION_HEADINGS },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct dump_options {
	int format;
	bool headings;
};

static int option_parse(void *context, int option)
{
	struct dump_options *options = context;

	switch (option) {
	case OPTION_FORMAT:
		options->format =
			choice_find(optarg, (const char *[]){ "text", "jsonl", "csv", NULL });
		return option_expect(options->format >= 0, "--format", "text, jsonl or csv");
	case OPTION_HEADINGS:
		options->headings = true;
		return 0;
	default:
		fputs(usage, stdout);
		return 1;
	}
}

static int dump(const char *path, const struct dump_options *options)
{
	scoped(spe_file_close) struct spe_file file;
	int r = spe_file_open(&file, path);

	if (r < 0)
		return r;
	spe_dump(&file, options->format, options->headings, stdout);
	if (fflush(stdout) || ferror(stdout))
		return error_set(errno, "cannot write the output: %m; free some space");
	return spe_file_finish(&file);
}

int spe_dump_main(int argc, char **argv)
{
	struct dump_options options = { SPE_DUMP_TEXT, false };
	int r = options_parse(argc, argv, "spe dump", ":h", long_options, option_parse, &options);

	r = r ?: spe_operand_check(argc, argv) ?: dump(argv[optind], &options);
	return log_failure(r) < 0 ? EXIT_OWN_FAILURE : 0;
}
