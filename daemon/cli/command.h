/* The commands of `unspool`. Each is described once, for its parser, its help and its manual. */
#pragma once

#include <string.h>

#include "daemon/base/options.h"

enum operands {
	OPERANDS_NONE,
	OPERANDS_FILES,
	OPERANDS_COMMAND, /* a program to run; the options after its name are that program's */
};

struct command {
	const char *name;    /* such as "unspool spe dump" */
	const char *summary; /* NULL for an internal command, which the help leaves out */

	/* Each line of @usage is one form of the command. The other two are paragraphs. */
	const char *usage, *description, *epilogue;

	const struct option_spec *options;
	enum operands operands;

	/*
	 * A command either runs, or has subcommands up to a NULL. @run returns the exit status, or
	 * an error, which main() logs.
	 */
	int (*run)(int argc, char **argv);
	const struct command *const *subcommands;
};

extern const struct command daemon_command, doctor_command, record_command, report_command;
extern const struct command spe_command, spe_convert_command, spe_dump_command, spe_record_command;
extern const struct command annotate_command, stacks_command;

/* Returns the word that chooses @command, such as "dump". */
static inline const char *command_word(const struct command *command)
{
	const char *space = strrchr(command->name, ' ');

	return space ? space + 1 : command->name;
}
