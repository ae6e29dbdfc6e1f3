#include "daemon/cli/spe/spe.h"

#include "daemon/base/error.h"
#include "daemon/cli/command_line.h"

int spe_file_command_parse(const struct command *command, int argc, char **argv, void *options)
{
	int first_operand = command_parse(command, argc, argv, options);

	if (first_operand < 0)
		return first_operand;
	if (first_operand == argc)
		return error_set(
			EINVAL,
			"no file to read; give a perf.data file, a raw SPE buffer, or - for stdin");
	if (first_operand + 1 < argc)
		return error_set(EINVAL, "`%s` reads one file, but %s is a second; run it for each",
				 command->name, argv[first_operand + 1]);
	return 0;
}

const struct command spe_command = {
	.name = "unspool spe",
	.summary = "record, dump or convert the data of Arm's Statistical Profiling Extension",
	.usage = "unspool spe COMMAND [OPTION]...",
	.description =
		"Arm's Statistical Profiling Extension (SPE) samples single operations, with their latency, their cache misses and, for SVE, their idle lanes.",
	.epilogue = "`unspool spe COMMAND --help` lists a command's options.",
	.subcommands = (const struct command *const[]){ &spe_dump_command, &spe_convert_command,
							&spe_record_command, NULL },
};
