/* The entry point, and the list of commands. */
#include <sys/auxv.h>

#include "daemon/base/log.h"
#include "daemon/cli/command_line.h"
#include "daemon/cli/help.h"
#include "daemon/os/io_helper.h"
#include "daemon/service/protocol.h"
#include "daemon/symbols/dwarf_worker.h"

#define INTERNAL_COMMAND(word, function)                                                           \
	(&(const struct command){ .name = "unspool " word, .run = (function) })

static int describe_main(int argc, char **argv);

static const struct command *const commands[] = {
	&record_command,
	&report_command,
	&annotate_command,
	&stacks_command,
	&daemon_command,
	&spe_command,
	&doctor_command,

	/* unspool runs itself under these names, to do work in processes of their own. */
	INTERNAL_COMMAND(BROKER_COMMAND, broker_main),
	INTERNAL_COMMAND(IO_HELPER_COMMAND, io_helper_main),
	INTERNAL_COMMAND(DWARF_WORKER_COMMAND, dwarf_worker_main),
	INTERNAL_COMMAND(SERVER_COMMAND, server_main),

	/* This prints the tables from which scripts/manuals makes man pages and completion. */
	INTERNAL_COMMAND("describe-commands", describe_main),
	NULL,
};

static const struct command unspool_command = {
	.name = "unspool",
	.summary = "sampling profiler",
	.usage = "unspool COMMAND [OPTION]...",
	.description =
		"A sampling profiler of running and waiting time that gets whole stacks without frame pointers.",
	.epilogue =
		"`unspool COMMAND --help` lists a command's options, and `unspool --version` prints the version.",
	.subcommands = commands,
};

static int describe_main(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	help_print_json(&unspool_command);
	return 0;
}

int main(int argc, char **argv)
{
	/*
	 * `record` runs any command, and the internal commands serve whoever starts them. So if
	 * this file granted privileges, every user would have them. Root is exempt: it gains
	 * nothing, and a security module may set AT_SECURE for root when it changes the process's
	 * domain.
	 */
	if (getauxval(AT_SECURE) && getuid()) {
		log_message(
			0,
			"this file is setuid, setgid or has capabilities, which would give any user its privileges; remove them with `chmod ug-s` or `setcap -r`, and use sudo");
		return EXIT_OWN_FAILURE;
	}
	if (argc < 2) {
		log_message(
			0,
			"no command given; try `unspool record -- PROGRAM`, or `unspool --help`");
		return EXIT_OWN_FAILURE;
	}

	int status = log_failure(command_run(&unspool_command, argc, argv));

	return status < 0 ? EXIT_OWN_FAILURE : status;
}
