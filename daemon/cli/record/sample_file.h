/*
 * The file of `record --samples`. Registers can hold secrets, so only its owner can read it.
 *
 * The file grows while the recording runs. It is written under a temporary name until it is
 * published, which puts it in the place of any earlier file.
 */
#pragma once

#include <stdio.h>

#include "daemon/cli/session/session.h"

/* Starts as zeros. */
struct sample_file {
	const char *path; /* NULL if no file is wanted; then the functions do nothing */
	struct output_file output;
	char *temporary; /* the file's name until it is published */
	FILE *stream;
	int publish_error;
};

/* Checks that @path, which may be NULL, can be written. It does not touch an earlier file. */
int sample_file_open(struct sample_file *file, const char *path, struct session *session);

/* Creates the file. If there is no earlier one to lose, it is published at once. */
int sample_file_start(struct sample_file *file);
void sample_file_publish(struct sample_file *file);

/*
 * Publishes and closes the file, and fails if some lines were not written. With @keep_earlier, a
 * file that is not yet published is left for sample_file_close() to delete.
 */
int sample_file_finish(struct sample_file *file, bool keep_earlier);
void sample_file_close(struct sample_file *file);
