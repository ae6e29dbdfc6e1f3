/* What `spe dump` and `spe convert` share. */
#pragma once

#include "daemon/cli/command.h"

/* Parses the command line of a @command that reads one file. That file is then last in @argv. */
int spe_file_command_parse(const struct command *command, int argc, char **argv, void *options);
