/* The file of `record --samples`. Registers hold secrets, so only its owner can read it. */
#pragma once

#include <stdio.h>

#include "daemon/cli/session/session.h"

struct sample_file {
	const char *path; /* NULL if none is wanted: then none of these does anything */
	struct output_file output;
	char *temporary; /* its name until it has taken the place of an earlier file */
	FILE *stream;
	int error; /* from taking that place */
};

/* Finds out whether the recording's --samples can be written. An earlier file is not touched. */
int sample_file_open(struct sample_file *file, const char *path, struct session *session);

/* The file appears now if there is no earlier one, and else when it is published or finished. */
int sample_file_start(struct sample_file *file);
void sample_file_publish(struct sample_file *file);

/* Logs if some lines were not written. With @keep_earlier, an earlier file stays if it still can.
 */
int sample_file_finish(struct sample_file *file, bool keep_earlier);
void sample_file_close(struct sample_file *file);
