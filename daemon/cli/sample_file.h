/* The file of `record --samples`. Registers hold secrets, so only its owner can read it. */
#pragma once

#include <stdio.h>

#include "daemon/export/output_file.h"

struct sample_file {
	const char *path; /* NULL if none is wanted: then none of these does anything */
	struct output_file output;
	char *temporary; /* its name until it has taken the place of an earlier file */
	FILE *stream;
};

/* Finds out whether @path can be written, beside @profile. An earlier file is not yet touched. */
int sample_file_open(struct sample_file *file, const char *path, const struct output_file *profile);
int sample_file_start(struct sample_file *file);
/* Logs if some lines were not written. */
int sample_file_finish(struct sample_file *file);
void sample_file_close(struct sample_file *file);
