/*
 * The variable-length integers of HotSpot's line tables and scopes. The coding is Pack200's
 * UNSIGNED5, which OpenJDK describes in utilities/unsigned5.hpp.
 */
#pragma once

#include "unwind/cursor.h"

/* From this version on, every byte is stored one higher, so that none is zero. */
#define FIRST_VERSION_WITHOUT_ZERO_BYTES 20
#define JAVA_STREAM_MAX_LENGTH 5

static inline uint32_t java_stream_uint(struct cursor *c, unsigned int version)
{
	const uint32_t lowest_byte = version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
	uint32_t value = 0;

	for (unsigned int i = 0; i < JAVA_STREAM_MAX_LENGTH; i++) {
		uint32_t byte = cursor_uint(c, 1);

		c->failed |= byte < lowest_byte;
		value += (byte - lowest_byte) << 6 * i;
		if (byte < 192)
			break;
	}
	return c->failed ? 0 : value;
}

/* The lowest bit holds the sign. */
static inline int32_t java_stream_int(struct cursor *c, unsigned int version)
{
	uint32_t value = java_stream_uint(c, version);

	return (int32_t)(value >> 1 ^ -(value & 1));
}
