/* A growing buffer of bytes, such as a message or the content of a file. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "daemon/base/memory.h"

/* Starts as zeros, and scoped_free frees it. */
struct bytes {
	uint8_t *items;
	size_t count, capacity;
};

static inline void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
	if (size)
		memcpy(array_extend(bytes, size), data, size);
}

/* Appends @text with the NUL that ends it. */
static inline void bytes_append_string(struct bytes *bytes, const char *text)
{
	bytes_append(bytes, text, strlen(text) + 1);
}
