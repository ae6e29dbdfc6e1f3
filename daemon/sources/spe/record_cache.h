/*
 * A write-back cache that adds up equal SPE records, so that a run of them becomes one sample.
 *
 * Most records repeat an instruction of their thread. A hit touches one cache line, and skips the
 * lookups of the thread, the mapping, the stack and the labels. docs/benchmarks.md has the gain.
 *
 * The cache is bounded, and loses nothing: an entry is written back before it is evicted, and
 * before its counters can overflow. Probing is linear and gives up early, so addresses that were
 * chosen to collide only evict each other.
 */
#pragma once

#include <sys/types.h>

#include "daemon/base/hash.h"
#include "daemon/binary/image.h"

#define RECORD_CACHE_MAX_PROBES 8
#define RECORD_CACHE_EVENTS 8

struct record_key {
	uint64_t address;
	pid_t tid;
	uint32_t operation; /* everything else that the labels depend on */
};

/* A latency has 16 bits, so the sum of UINT16_MAX of them fits in 32. */
struct record_sums {
	uint32_t total_latency, issue_latency;
	uint16_t operations;
	uint16_t events[RECORD_CACHE_EVENTS];
};

struct cached_record {
	struct record_key key;
	/* The caller fills in the next four fields of a new entry. */
	uint64_t link_address;
	struct image *image; /* a reference, which the cache drops; NULL outside any mapping */
	bool is_target;
	bool is_unverified; /* no build id proves that the image is the file that ran */
	bool in_use;
	struct record_sums sums;
} __attribute__((aligned(64)));

struct record_cache {
	struct cached_record *slots;
	unsigned int bits;
	ARRAY(uint32_t) used; /* the numbers of the slots in use, oldest first */
	void (*write_back)(void *context, const struct cached_record *entry);
	void *context;
};

void record_cache_init(struct record_cache *cache,
		       void (*write_back)(void *context, const struct cached_record *entry),
		       void *context);
/* Discards the entries that remain. */
void record_cache_deinit(struct record_cache *cache);

/* The slot at which the search for @key starts. */
static inline struct cached_record *record_cache_home(const struct record_cache *cache,
						      const struct record_key *key)
{
	uint64_t mixed = key->address ^ (uint64_t)key->tid << 24 ^ (uint64_t)key->operation << 48;

	return &cache->slots[hash_slot(mixed, cache->bits)];
}

/* Returns NULL if the cache has no entry for @key. */
static inline struct cached_record *record_cache_find(const struct record_cache *cache,
						      const struct record_key *key)
{
	struct cached_record *entry = record_cache_home(cache, key);

	for (int i = 0; i < RECORD_CACHE_MAX_PROBES && entry->in_use; i++, entry++) {
		if (entry->key.address == key->address && entry->key.tid == key->tid &&
		    entry->key.operation == key->operation)
			return entry;
	}
	return NULL;
}

/* Adds an empty entry for a @key that is not in the cache. It may move or evict other entries. */
struct cached_record *record_cache_insert(struct record_cache *cache, const struct record_key *key);

/* Writes back the sums of @entry, and sets them to 0. Call it when `operations` is UINT16_MAX. */
void record_cache_write_back(const struct record_cache *cache, struct cached_record *entry);

/* Writes back every entry, and empties the cache. */
void record_cache_flush(struct record_cache *cache);
