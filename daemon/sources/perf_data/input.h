/*
 * The bytes of a recording. A pipe is first copied to a temporary file if its reader has to seek,
 * because holding the bytes would take as much memory as the input is large. Otherwise it is a
 * stream, which is read once from start to end.
 */
#pragma once

#include "unwind/cursor.h"

/* The magic number, and the size of the header. What perf writes to a pipe has no more header. */
#define PERF_PIPE_HEADER_SIZE 16

struct perf_input {
	const char *name; /* for messages */
	int fd;
	uint64_t size; /* for a stream, UINT64_MAX until its end has been read */
	int error;     /* the errno of the first read that failed */
	bool is_stream;
	uint64_t consumed; /* of a stream; no read may start before this position */
};

/* "-" is stdin. */
int perf_input_open(struct perf_input *input, const char *path);

/*
 * Opens a duplicate of @fd. If that is not a regular file, @head is what has been read from it so
 * far. It becomes a stream if @head is the whole header of what perf writes to a pipe.
 */
int perf_input_adopt(struct perf_input *input, int fd, const char *name, struct span head);

/* Returns how many bytes it read. A failure reads as the end of the file, and sets `error`. */
size_t perf_input_read(struct perf_input *input, uint64_t position, void *bytes, size_t size);
