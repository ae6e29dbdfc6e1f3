#include <stdio.h>
#include <sys/auxv.h>

#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/os/io_helper.h"
#include "daemon/service/protocol.h"
#include "daemon/symbols/dwarf_worker.h"
#include "unwind/cursor.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary; /* NULL for one that only we run */
} commands[] = {
	{ "record", record_main, "profile a command, running processes, a cgroup or the machine" },
	{ "report", report_main, "show profiles as a table or a flame graph; merge and compare" },
	{ "daemon", daemon_main, "sample without end: keep, serve and push profiles" },
	{ "spe", spe_main, "record, dump or convert Arm's Statistical Profiling Extension" },
	{ "doctor", doctor_main, "check what this machine lets unspool do" },
	{ BROKER_COMMAND, broker_main, NULL },
	{ IO_HELPER_COMMAND, io_helper_main, NULL },
	{ DWARF_WORKER_COMMAND, dwarf_worker_main, NULL },
	{ SERVER_COMMAND, server_main, NULL },
};

static void usage_print(void)
{
	puts("Usage: unspool COMMAND [OPTION]...\n\n"
	     "A sampling CPU profiler that gets whole stacks without frame pointers.\n\n"
	     "Commands:");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (commands[i].summary)
			printf("  %-10s%s\n", commands[i].name, commands[i].summary);
	}
	puts("\n`unspool COMMAND --help` lists a command's options; `unspool --version` the version.");
}

int main(int argc, char **argv)
{
	/*
	 * `record` runs any command, and the helpers serve whoever starts them. So privileges that
	 * come from this file, rather than from its caller, would be every user's. Root gains
	 * nothing by them, and a security module may set AT_SECURE for root when it changes domain.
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
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		usage_print();
		return 0;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("unspool " VERSION);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	}
	log_message(0, "there is no command \"%s\"; `unspool --help` lists them", argv[1]);
	return EXIT_OWN_FAILURE;
}
