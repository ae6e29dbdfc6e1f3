/* Prints a command's description and options on stdout, for people or for scripts/manuals. */
#pragma once

#include "daemon/cli/command.h"

void help_print(const struct command *command);

/* Prints one JSON object, which holds the subcommands too. */
void help_print_json(const struct command *command);
