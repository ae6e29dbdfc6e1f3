/* Reads the whole content of a file or a pipe, and inflates it if it is gzipped. */
#pragma once

#include <stdint.h>

#include "daemon/base/bytes.h"

/* The limit on the size of a file, and on the size that it inflates to. */
#define INPUT_MAX_MIB 512

/* Returns when the file was last written, in nanoseconds since 1970, or 0 for a pipe. */
uint64_t file_written(int fd);

/*
 * @content holds what has been read from @fd so far, if anything, and @fd stays open. The message
 * of an error does not name the file.
 */
int input_file_read(int fd, struct bytes *content);
