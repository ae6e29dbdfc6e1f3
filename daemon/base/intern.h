/*
 * An intern table gives each distinct key a small, dense id: 0, 1, 2, in order of arrival.
 *
 * All aggregation works this way: equal stacks, locations, labels and names are stored once and
 * compared by id. Keys are compared as bytes, so a struct that is used as a key must have no
 * padding. Keys are never removed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "daemon/base/memory.h"

struct intern_entry {
	uint32_t offset; /* in `words` */
	uint32_t size;
};

/* A zeroed struct is an empty table. */
struct intern {
	ARRAY(uint64_t) words; /* the keys, each aligned to 8 bytes */
	ARRAY(struct intern_entry) entries;
	struct intern_bucket *buckets;
	size_t bucket_count;
};

void intern_deinit(struct intern *table);

/*
 * Returns the id of @key, which is copied if it is new. A new id equals the count before the call.
 */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* The key includes the NUL, so that intern_key() returns a string. */
static inline uint32_t intern_add_string(struct intern *table, const char *text)
{
	return intern_add(table, text, strlen(text) + 1);
}

/* Tells whether @key is in the table, and sets @id only if it is. */
bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id);

static inline size_t intern_count(const struct intern *table)
{
	return table->entries.count;
}

/*
 * Estimates the table's memory. @bytes_beside_each is the overhead for each key, both in the table
 * and in the caller's own arrays.
 */
static inline size_t intern_bytes(const struct intern *table, size_t bytes_beside_each)
{
	return table->words.count * sizeof(uint64_t) + intern_count(table) * bytes_beside_each;
}

/* The returned pointer is valid until the next intern_add(). */
static inline const void *intern_key(const struct intern *table, uint32_t id)
{
	return table->words.items + table->entries.items[id].offset;
}

static inline size_t intern_size(const struct intern *table, uint32_t id)
{
	return table->entries.items[id].size;
}
