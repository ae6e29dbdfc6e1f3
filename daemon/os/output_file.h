/*
 * Writes a file atomically: under a temporary name, which is synced and then renamed.
 *
 * The file keeps the owner and mode of a file that it replaces, and a new file belongs to sudo's
 * caller. "-", paths such as /dev/stdout, devices and pipes are streams, and are written in place.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct output_file {
	int folder;	 /* -1 for a stream */
	int stream;	 /* -1 for a file */
	char *name;	 /* in the folder */
	bool is_private; /* only its owner may read it; set this after opening */

	const char *path, *flag; /* as they were given to output_file_open(), for messages */
};

/*
 * Checks before any work is done that @path can be written, and refuses to replace a program or a
 * read-only file. A message names the option @flag. @path and @flag must outlive @output.
 */
int output_file_open(struct output_file *output, const char *path, const char *flag);
void output_file_close(struct output_file *output);

/* Examines the file that now has the output's name, or the stream. False if there is none. */
bool output_file_stat(const struct output_file *output, struct stat *status);

/* Tells whether @path in @folder leads to @file. An empty path stands for @folder itself. */
bool path_is_file(int folder, const char *path, const struct stat *file);

/* Tells whether the descriptor @fd refers to the same file or pipe as the output. */
bool output_file_shares(const struct output_file *output, int fd);

/* Returns a descriptor for reading the file that the output would replace, or -1. */
int output_file_read_earlier(const struct output_file *output);

/*
 * Calls @write to put @content into a descriptor. A failure has a message only if @write left one,
 * and an earlier file of the same name is left unchanged.
 */
int output_file_write(const struct output_file *output, int (*write)(const void *content, int fd),
		      const void *content);

/*
 * These are the steps of output_file_write(), for a file that grows over time. output_file_start()
 * returns a descriptor or a negative errno, and sets `*temporary` to the temporary name, or to NULL
 * for a stream. The other two free that name. Writing may go on after the file has been published.
 */
int output_file_start(const struct output_file *output, char **temporary);
int output_file_publish(const struct output_file *output, char **temporary);
void output_file_discard(const struct output_file *output, char **temporary);

/* Tells whether @name has the form of a temporary name. */
bool output_file_is_temporary(const char *name);

/* Tells whether the two outputs would write to the same file or pipe. */
bool output_files_collide(const struct output_file *a, const struct output_file *b);

/*
 * Saves content that could not be written to its output, in a new private file in $TMPDIR. Returns
 * the path of that file, or NULL on failure.
 */
char *output_file_rescue(const char *suffix, int (*write)(const void *content, int fd),
			 const void *content);
