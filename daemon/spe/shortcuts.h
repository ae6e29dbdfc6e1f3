/*
 * A cache from what a record says straight to its sums, past the thread, the mapping and the site.
 * Most records repeat an instruction of their thread. A collision evicts.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct shortcut_key {
	uint64_t address;
	pid_t tid;
	uint32_t operation;
};

struct shortcut {
	struct shortcut_key key;
	uint64_t era; /* it holds only in that one; 0 if it is unused */
	uint32_t sums;
};

struct shortcuts {
	struct shortcut *items;
	unsigned int bits;
};

/* Makes room for that many, up to a limit. The first call must have zeros. Free `items` at the end.
 */
void shortcuts_reserve(struct shortcuts *shortcuts, size_t count);

/* The one place where @key can be. */
static inline struct shortcut *shortcut_place(const struct shortcuts *shortcuts,
					      const struct shortcut_key *key)
{
	uint64_t mixed = key->address ^ (uint64_t)key->tid << 24 ^ (uint64_t)key->operation << 48;

	/* Fibonacci hashing */
	return &shortcuts->items[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - shortcuts->bits)];
}

static inline bool shortcut_is_for(const struct shortcut *shortcut, const struct shortcut_key *key,
				   uint64_t era)
{
	return shortcut->era == era && shortcut->key.address == key->address &&
	       shortcut->key.tid == key->tid && shortcut->key.operation == key->operation;
}
