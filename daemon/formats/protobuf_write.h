/* Appends the fields of a protocol buffer to a buffer of bytes. */
#pragma once

#include "daemon/base/bytes.h"
#include "daemon/formats/protobuf.h"

#define MAX_VARINT_SIZE 10

static inline size_t varint_encode(uint8_t *out, uint64_t value)
{
	size_t size = 0;

	for (; value > 0x7f; value >>= 7)
		out[size++] = value | 0x80;
	out[size] = value;
	return size + 1;
}

static inline void varint_put(struct bytes *out, uint64_t value)
{
	uint8_t *room = array_extend(out, MAX_VARINT_SIZE);

	out->count -= MAX_VARINT_SIZE - varint_encode(room, value);
}

/* Writes even a 0, for readers that tell it from a field that is left out. */
static inline void present_number_put(struct bytes *out, unsigned int field, uint64_t value)
{
	varint_put(out, field << 3 | WIRE_VARINT);
	varint_put(out, value);
}

/* A field that is left out reads as 0. */
static inline void number_put(struct bytes *out, unsigned int field, uint64_t value)
{
	if (value)
		present_number_put(out, field, value);
}

static inline void bytes_put(struct bytes *out, unsigned int field, const void *data, size_t size)
{
	varint_put(out, field << 3 | WIRE_BYTES);
	varint_put(out, size);
	bytes_append(out, data, size);
}

static inline void text_put(struct bytes *out, unsigned int field, const char *text)
{
	bytes_put(out, field, text, strlen(text));
}

/*
 * Begins a length-delimited field, and leaves one byte for the length. nested_end() makes more room
 * if the length needs it.
 */
static inline size_t nested_begin(struct bytes *out, unsigned int field)
{
	varint_put(out, field << 3 | WIRE_BYTES);
	varint_put(out, 0);
	return out->count;
}

static inline void nested_end(struct bytes *out, size_t start)
{
	uint8_t length[MAX_VARINT_SIZE];
	size_t size = out->count - start, more = varint_encode(length, size) - 1;

	if (more) {
		array_extend(out, more);
		memmove(out->items + start + more, out->items + start, size);
		memcpy(out->items + start, length + 1, more);
	}
	out->items[start - 1] = length[0];
}
