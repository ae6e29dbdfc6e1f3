/* What a command checks about its output before it does any work. */
#pragma once

#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"

/* Refuses a name that promises a format which we do not write, and names those that we do. */
int output_check_format(const char *path);

/*
 * Refuses an output that is the input at @path, by whatever name or link. @path may be "-" for
 * stdin, or a folder, which stands for the files that `report` reads in it. An input that cannot be
 * found passes, so that its reader can say what is wrong.
 */
int output_check_input(const struct output_file *output, const char *path);

/* Makes the output private if a label of @profile, or a frame made from one, holds a register. */
void output_hide_registers(struct output_file *output, const struct profile *profile);
