/* Checks that keep an output from being misnamed, replacing an input, or exposing secrets. */
#pragma once

#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"

/*
 * Tells whether the name of @path suggests a format that unspool does not write, as "flame.svg" and
 * "stacks.folded.gz" do. "profile", "cpu.out", "run.2" and mktemp's "tmp.Xq3dK9aLw2" suggest none.
 */
bool output_name_is_foreign(const char *path);

/* Refuses such a name, and lists the extensions that can be used. */
int output_check_format(const char *path);

/* For a command that prints a summary: refuses pprof on a terminal, and a stream that is stderr. */
int output_check_stream(const struct output_file *output);

/*
 * Refuses an output that is the input at @path, by whatever name or link. @path may be "-" for
 * stdin, or a folder, which stands for the files that `report` reads in it. An input that cannot be
 * found passes, so that the code which opens it can say what is wrong.
 */
int output_check_input(const struct output_file *output, const char *path);

/* Makes the output private if a label of @profile, or a frame made from one, holds a register. */
void output_hide_registers(struct output_file *output, const struct profile *profile);
