/* Reads the command line: chooses the command, and applies the options in that command's table. */
#pragma once

#include "daemon/cli/command.h"

/* Runs @command, or the subcommand that argv[1] names. Returns the exit status, or an error. */
int command_run(const struct command *command, int argc, char **argv);

/*
 * Fills @options, and returns the index of the first operand in @argv, or an error. For --help and
 * --version, it prints the answer and exits.
 */
int command_parse(const struct command *command, int argc, char **argv, void *options);

/* Takes the @argv that @command was run with, and returns that of the whole program. */
char **command_whole_argv(const struct command *command, char **argv);
