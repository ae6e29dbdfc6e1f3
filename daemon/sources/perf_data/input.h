/*
 * An input that can be read in any order. A pipe is first copied to a temporary file, because
 * perf's records do not come in order of time, and holding them would take as much memory as the
 * input is large.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct perf_input {
	const char *name; /* for messages */
	int fd;
	uint64_t size;
	int error; /* the errno of the first read that failed */
};

/* "-" is stdin. */
int perf_input_open(struct perf_input *input, const char *path);

/* Returns how many bytes it read. A failure reads as the end of the file, and sets `error`. */
size_t perf_input_read(struct perf_input *input, uint64_t position, void *bytes, size_t size);
