/* What every unit test includes: cmocka, tables of bytes, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/base/memory.h"
#include "unwind/cursor.h"

/* The parameter that cmocka passes to every case. */
#define UNUSED_STATE void **state __attribute__((unused))

/* A span that lives as long as the block around it. */
#define BYTES(...)                                                                                 \
	((struct span){ (const uint8_t[]){ __VA_ARGS__ },                                          \
			sizeof((const uint8_t[]){ __VA_ARGS__ }), 0 })

#define for_each_case(item, table)                                                                 \
	for (typeof(*(table)) *item = (table); item < (table) + ARRAY_SIZE(table); item++)

/* Like cmocka's assertions, but these say which case of @table failed, counting from 0. */
#define check_number(table, item, actual, expected)                                                \
	do {                                                                                       \
		unsigned long long actual_ = (actual), expected_ = (expected);                     \
		if (actual_ != expected_)                                                          \
			fail_msg("case %td: %s is %#llx, not %#llx", (item) - (table), #actual,    \
				 actual_, expected_);                                              \
	} while (0)

#define check_text(table, item, actual, expected)                                                  \
	do {                                                                                       \
		if (strcmp(actual, expected) != 0)                                                 \
			fail_msg("case %td: \"%s\", not \"%s\"", (item) - (table), actual,         \
				 expected);                                                        \
	} while (0)

/* splitmix64: the same numbers from the same seed everywhere. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_next(state) % limit;
}
