/* The whole content of a file or a pipe, inflated if it is gzipped. */
#pragma once

#include <stdint.h>

#include "daemon/base/memory.h"

enum {
	INPUT_MAX_MIB = 512
}; /* both before and after inflating */

/* Starts as zeros, and scoped_free frees it. */
typedef ARRAY(uint8_t) byte_array;

/* When the file was last written, in nanoseconds since 1970; 0 for a pipe. */
uint64_t file_written(int fd);

/* Returns a negative errno and a message that does not name the file. Leaves @fd open. */
int input_file_read(int fd, byte_array *content);
