/*
 * A file that appears whole or not at all: it is written under another name, synced, and renamed.
 * It keeps the owner and mode of a file that it replaces. A new one belongs to sudo's caller.
 * "-", /dev/stdout and its like, a device and a pipe are written in place.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct output_file {
	int folder; /* -1 for a stream */
	int stream;
	char *name;	 /* in the folder */
	bool is_private; /* only its owner may read it; set this after opening */

	const char *path, *flag; /* as they were given to output_file_open(), for messages */
};

/*
 * Finds out now, before any work is done, whether @path can be written, and refuses to replace a
 * program or a read-only file. Logs why not, naming @flag. @path and @flag must outlive @output.
 */
int output_file_open(struct output_file *output, const char *path, const char *flag);
void output_file_close(struct output_file *output);

/* The file that is at the output's place now, or its stream. False if there is none. */
bool output_file_stat(const struct output_file *output, struct stat *status);

/* Whether @path in @folder leads to the @file that was found so. "" is the descriptor itself. */
bool path_is_file(int folder, const char *path, const struct stat *file);

/* Whether what is written to our descriptor @fd goes into the same file or pipe. */
bool output_file_shares(const struct output_file *output, int fd);

/* A descriptor for reading the file that the output would replace, or -1. */
int output_file_read_earlier(const struct output_file *output);

/*
 * Has @write put @content in the descriptor that it is given. On failure, returns a negative errno
 * without a message, and an earlier file of that name is as it was.
 */
int output_file_write(const struct output_file *output, int (*write)(const void *content, int fd),
		      const void *content);

/*
 * The steps of that, for a file that grows over time. The first returns a descriptor or a negative
 * errno, and a name in `*temporary`. Each of the others frees that name, and does nothing if it is
 * NULL, as it is for a stream. Writing may go on after the file has been put in its place.
 */
int output_file_start(const struct output_file *output, char **temporary);
int output_file_publish(const struct output_file *output, char **temporary);
void output_file_discard(const struct output_file *output, char **temporary);

/* Whether @name is one that a file has until it is whole. */
bool output_file_is_temporary(const char *name);

/* Whether one would overwrite the other, or run into it. */
bool output_files_collide(const struct output_file *a, const struct output_file *b);

/*
 * For content that cannot go where it should: writes a new private file in the folder for temporary
 * files. Returns its path, or NULL on failure.
 */
char *output_file_rescue(const char *suffix, int (*write)(const void *content, int fd),
			 const void *content);
