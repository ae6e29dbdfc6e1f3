/*
 * A file that can be read in any order. A pipe is first copied to a temporary file: perf's records
 * come in no useful order, and holding them in memory would take as much as the input has.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct spe_input {
	const char *name; /* for messages */
	int fd;
	uint64_t size;
	int error; /* the errno of the first read that failed */
};

/* "-" is stdin. */
int spe_input_open(struct spe_input *input, const char *path);

/* Returns how many bytes there were. */
size_t spe_input_read(struct spe_input *input, uint64_t position, void *bytes, size_t size);
