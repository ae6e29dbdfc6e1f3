/* `unspool spe`: chooses among its subcommands. */
#include "daemon/cli/spe/spe.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/cli/commands.h"

static const char usage[] =
	"Usage: unspool spe COMMAND [OPTION]...\n"
	"\n"
	"Arm's Statistical Profiling Extension samples single operations, with their latency, their\n"
	"cache misses and, for SVE, their idle lanes.\n"
	"\n"
	"Commands:\n"
	"  dump      print the packets or the records of a perf.data file or a raw buffer\n"
	"  convert   turn such a file into pprof\n"
	"  record    sample on this machine, and write pprof\n"
	"\n"
	"`unspool spe COMMAND --help` lists a command's options.\n";

int spe_operand_check(int argc, char **argv)
{
	if (optind == argc)
		return error_set(
			EINVAL,
			"no file to read; give a perf.data file, a raw SPE buffer, or - for stdin");
	if (optind + 1 < argc)
		return error_set(EINVAL,
				 "`spe %s` reads one file, but %s is a second; run it for each",
				 argv[0], argv[optind + 1]);
	return 0;
}

int spe_main(int argc, char **argv)
{
	const char *command = argc < 2 ? "" : argv[1];

	if (!strcmp(command, "dump"))
		return spe_dump_main(argc - 1, argv + 1);
	if (!strcmp(command, "convert"))
		return spe_convert_main(argc - 1, argv + 1);
	if (!strcmp(command, "record"))
		return spe_record_main(argc - 1, argv + 1);
	if (!strcmp(command, "--help") || !strcmp(command, "-h") || !strcmp(command, "help")) {
		fputs(usage, stdout);
		return 0;
	}
	if (*command)
		log_message(0, "there is no command \"spe %s\"; give dump, convert or record",
			    command);
	else
		log_message(0, "`spe` needs a command; give dump, convert or record");
	return EXIT_OWN_FAILURE;
}
