/* `unspool spe dump`: prints the packets or the records in a file of SPE data. */
#include "daemon/base/error.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/spe/spe.h"
#include "daemon/sources/spe/dump.h"

struct dump_options {
	enum spe_dump_format format;
	bool headings;
};

#define OPTIONS_TYPE struct dump_options

static const struct option_spec option_table[] = {
	{ .heading = "Output" },
	{ "format", 0, NULL,
	  "text has a line for each packet, as `perf report -D` prints it; jsonl and csv have a row for each record",
	  "text", SETS_CHOICE(format, "text", "jsonl", "csv") },
	{ "headings", 0, NULL, "in text, print each chunk's size and CPU before its packets",
	  SETS_TRUE(headings) },
	{ 0 },
};

static int spe_dump_main(int argc, char **argv)
{
	scoped(spe_file_close) struct spe_file file = SPE_FILE_INIT;
	struct dump_options options = { .format = SPE_DUMP_TEXT };
	int r = spe_file_command_parse(&spe_dump_command, argc, argv, &options);

	if (r < 0)
		return r;
	r = spe_file_open(&file, argv[argc - 1]);
	if (r < 0)
		return r;
	spe_dump(&file, options.format, options.headings, stdout);
	if (fflush(stdout) || ferror(stdout))
		return error_set(errno, "cannot write the output: %m; free some space");
	return spe_file_finish(&file);
}

const struct command spe_dump_command = {
	.name = "unspool spe dump",
	.summary = "print the packets or the records of a perf.data file or a raw buffer",
	.usage = "unspool spe dump [OPTION]... FILE",
	.description =
		"Prints the SPE data in a perf.data file or a raw buffer. FILE may be - for stdin.",
	.options = option_table,
	.operands = OPERANDS_FILES,
	.run = spe_dump_main,
};
