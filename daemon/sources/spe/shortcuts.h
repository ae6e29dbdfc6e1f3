/*
 * A cache from what a record says straight to its sums, past the thread, the mapping and the site.
 * Most records repeat an instruction of their thread.
 *
 * A shortcut holds for one era, so a new era empties the table at no cost. Probing is linear, and
 * gives up soon: addresses that were chosen to collide only evict each other.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define SHORTCUT_MAX_PROBES 8

struct shortcut_key {
	uint64_t address;
	pid_t tid;
	uint32_t operation;
};

struct shortcut {
	struct shortcut_key key;
	uint64_t era; /* 0 if it was never used */
	uint32_t sums;
};

struct shortcuts {
	struct shortcut *items;
	unsigned int bits;
};

/* Makes room for @count, up to a limit. Starts from zeros; free `items` at the end. */
void shortcuts_reserve(struct shortcuts *shortcuts, size_t count, uint64_t era);

/* Where the search for @key starts. */
static inline struct shortcut *shortcut_home(const struct shortcuts *shortcuts,
					     const struct shortcut_key *key)
{
	uint64_t mixed = key->address ^ (uint64_t)key->tid << 24 ^ (uint64_t)key->operation << 48;

	/* Fibonacci hashing */
	return &shortcuts->items[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - shortcuts->bits)];
}

/* The shortcut for @key; or, if its era is not @era, the place for one. */
static inline struct shortcut *shortcut_find(const struct shortcuts *shortcuts,
					     const struct shortcut_key *key, uint64_t era)
{
	struct shortcut *shortcut = shortcut_home(shortcuts, key);

	for (int i = 0; i < SHORTCUT_MAX_PROBES; i++, shortcut++) {
		if (shortcut->era != era ||
		    (shortcut->key.address == key->address && shortcut->key.tid == key->tid &&
		     shortcut->key.operation == key->operation))
			return shortcut;
	}
	shortcut[-1].era = 0;
	return shortcut - 1;
}
