/*
 * Bounded reads of untrusted little-endian bytes.
 *
 * After one read has failed, every later read fails too and yields zero. So a parser can read a
 * whole structure, and check `failed` once before it acts on the values.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "hosts and targets are little-endian");

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* A range of borrowed bytes, with the address that the first of them has in the target. */
struct span {
	const uint8_t *data;
	size_t size;
	uint64_t address;
};

struct cursor {
	const uint8_t *data;
	size_t size, pos; /* pos <= size */
	bool failed;
};

static inline bool span_contains(const struct span *span, uint64_t address, uint64_t size)
{
	uint64_t offset = address - span->address;

	return offset <= span->size && size <= span->size - offset;
}

/* Returns the part of @span from @address onwards, or an empty span if @address is outside. */
static inline struct span span_from(const struct span *span, uint64_t address)
{
	uint64_t offset = address - span->address;

	if (offset >= span->size)
		return (struct span){ 0 };
	return (struct span){ span->data + offset, span->size - offset, address };
}

static inline struct cursor cursor_at(const struct span *span, uint64_t offset)
{
	if (offset > span->size)
		return (struct cursor){ .failed = true };
	return (struct cursor){ .data = span->data, .size = span->size, .pos = offset };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->size - c->pos;
}

/* Advances by @size bytes. Returns a pointer to the first of them, or NULL on failure. */
static inline const uint8_t *cursor_take(struct cursor *c, uint64_t size)
{
	if (c->failed || !c->data || size > c->size - c->pos) {
		c->failed = true;
		return NULL;
	}
	c->pos += size;
	return c->data + c->pos - size;
}

/* Lets the cursor read @size more bytes and no further. */
static inline void cursor_limit(struct cursor *c, uint64_t size)
{
	if (size > cursor_left(c))
		c->failed = true;
	else
		c->size = c->pos + size;
}

static inline uint64_t cursor_uint(struct cursor *c, size_t width)
{
	uint64_t value = 0;
	const uint8_t *bytes = width <= sizeof(value) ? cursor_take(c, width) : NULL;

	c->failed = !bytes;
	if (bytes)
		memcpy(&value, bytes, width);
	return value;
}

/* 1 <= bits <= 64 */
static inline int64_t sign_extend(uint64_t value, unsigned int bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* 1 <= width <= 8 */
static inline int64_t cursor_sint(struct cursor *c, size_t width)
{
	return sign_extend(cursor_uint(c, width), 8 * width);
}

/* DWARF 5, 7.6. Producers may pad a number, so bits past the 64th are dropped, up to a limit. */
static inline uint64_t cursor_leb128(struct cursor *c, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 16 * 7; shift += 7) {
		uint64_t byte = cursor_uint(c, 1);

		if (shift < 64)
			value |= (byte & 0x7f) << shift;
		if (c->failed)
			break;
		if (byte & 0x80)
			continue;
		return is_signed && shift + 7 < 64 ? (uint64_t)sign_extend(value, shift + 7)
						   : value;
	}
	c->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
	return cursor_leb128(c, false);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
	return (int64_t)cursor_leb128(c, true);
}
