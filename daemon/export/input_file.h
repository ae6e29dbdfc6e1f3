/* The whole content of a file or a pipe, inflated if it is gzipped. */
#pragma once

#include <stdint.h>

#include "daemon/base/memory.h"

enum {
	INPUT_MAX_MIB = 512
}; /* both before and after inflating */

/* Starts as zeros, and scoped_free frees it. */
typedef ARRAY(uint8_t) byte_array;

/* Returns a negative errno and a message that does not name the file. Leaves @fd open. */
int input_file_read(int fd, byte_array *content, char **error);
