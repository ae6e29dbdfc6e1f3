/*
 * What earlier passes have found in symbol tables and DWARF, so that the daemon does not read them
 * again for every profile.
 *
 * The daemon names each profile in a fork, so the cache lives in shared memory, which it must
 * create before it forks. An entry maps a key and a range of addresses to some bytes. The size is
 * fixed, and a cache that is full starts again empty. A process may be killed at any point without
 * harm to the others.
 */
#pragma once

#include "daemon/binary/bytes_span.h"

struct name_cache;

/* A hash of a file's identity. It has a random seed, so no user can make two files collide. */
struct name_cache_key {
	uint64_t low, high;
};

/* Returns NULL if there is no memory for it. Naming then works without a cache. */
struct name_cache *name_cache_new(size_t size);
void name_cache_free(struct name_cache *cache);

struct name_cache_key name_cache_key(const struct name_cache *cache, struct span identity);

/* Stores @value, which is not empty, for the addresses from @first to @last inclusive. */
void name_cache_add(struct name_cache *cache, struct name_cache_key key, uint64_t first,
		    uint64_t last, struct span value);

/*
 * Looks up the ascending @addresses. @values starts as zeros, and gets the value of each address
 * that is found. Returns the memory that the values lie in, which the caller frees.
 */
void *name_cache_find(struct name_cache *cache, struct name_cache_key key,
		      const uint64_t *addresses, size_t count, struct span *values);
