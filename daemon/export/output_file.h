/*
 * A file that appears whole or not at all: it is written under another name, synced, and renamed.
 * Under sudo it belongs to the caller. "-", a device and a pipe are written in place.
 */
#pragma once

#include <stdbool.h>

struct output_file {
	int folder; /* -1 for a stream */
	int stream;
	char *name; /* in the folder */
};

/* Finds out now, before any work is done, whether @path can be written. Logs why not, naming @flag.
 */
int output_file_open(struct output_file *output, const char *path, const char *flag);
void output_file_close(struct output_file *output);

/*
 * Has @write put @content in the descriptor that it is given. On failure, returns a negative errno
 * without a message, and an earlier file of that name is as it was.
 */
int output_file_write(const struct output_file *output, int (*write)(const void *content, int fd),
		      const void *content);

/* For a file that grows in place, and only its owner may read. A descriptor, or a negative errno.
 */
int output_file_start_private(const struct output_file *output);

/* Whether @name is one that a file has until it is whole. */
bool output_file_is_temporary(const char *name);

/* Whether one would overwrite the other, or run into it. */
bool output_files_collide(const struct output_file *a, const struct output_file *b);

/* For when output_file_write() failed: writes a new file in the folder for temporary files. NULL on
 * failure. */
char *output_file_rescue(const char *suffix, int (*write)(const void *content, int fd),
			 const void *content);
