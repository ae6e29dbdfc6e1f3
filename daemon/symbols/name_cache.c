#include "daemon/symbols/name_cache.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/symbols/elf_symbols.h"

#define BUCKET_COUNT 1024
/* The lock is held for microseconds, unless its holder has been stopped. */
#define LOCK_TIMEOUT_SECONDS 1

struct entry {
	struct name_cache_key key;
	uint64_t first, last;
	uint32_t next; /* the offset of the previous entry of the bucket, or 0 */
	uint32_t size;
	uint8_t value[];
};

/* Entries follow this header, and offsets count from its start. */
struct name_cache {
	pthread_mutex_t lock;
	uint64_t seed;
	size_t size, used;
	uint32_t buckets[BUCKET_COUNT];
};

static void cache_clear(struct name_cache *cache)
{
	memset(cache->buckets, 0, sizeof(cache->buckets));
	cache->used = sizeof(*cache);
}

struct name_cache *name_cache_new(size_t size)
{
	struct name_cache *cache =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t attributes;

	if (cache == MAP_FAILED)
		return NULL;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&cache->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	arc4random_buf(&cache->seed, sizeof(cache->seed));
	cache->size = size;
	cache_clear(cache);
	return cache;
}

void name_cache_free(struct name_cache *cache)
{
	if (cache)
		munmap(cache, cache->size);
}

struct name_cache_key name_cache_key(const struct name_cache *cache, struct span identity)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(identity.data, identity.size, cache->seed);

	return (struct name_cache_key){ hash.low64, hash.high64 };
}

static bool cache_lock(struct name_cache *cache)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += LOCK_TIMEOUT_SECONDS;

	int error = pthread_mutex_clocklock(&cache->lock, CLOCK_MONOTONIC, &deadline);

	if (error != EOWNERDEAD)
		return !error;
	/* The last holder was killed, perhaps in the middle of an entry. */
	cache_clear(cache);
	pthread_mutex_consistent(&cache->lock);
	return true;
}

static struct entry *entry_at(struct name_cache *cache, size_t offset)
{
	return (struct entry *)((uint8_t *)cache + offset);
}

void name_cache_add(struct name_cache *cache, struct name_cache_key key, uint64_t first,
		    uint64_t last, struct span value)
{
	size_t size = roundup(sizeof(struct entry) + value.size, sizeof(uint64_t));
	uint32_t *bucket = &cache->buckets[key.low % BUCKET_COUNT];

	if (size > cache->size - sizeof(*cache) || !cache_lock(cache))
		return;
	if (size > cache->size - cache->used)
		cache_clear(cache);

	struct entry *entry = entry_at(cache, cache->used);

	*entry = (struct entry){ key, first, last, *bucket, value.size };
	memcpy(entry->value, value.data, value.size);
	*bucket = cache->used;
	cache->used += size;
	pthread_mutex_unlock(&cache->lock);
}

void *name_cache_find(struct name_cache *cache, struct name_cache_key key,
		      const uint64_t *addresses, size_t count, struct span *values)
{
	scoped_free size_t *offsets = new_array(size_t, count);
	struct bytes copies = { 0 };

	if (!cache_lock(cache))
		return NULL;
	for (uint32_t at = cache->buckets[key.low % BUCKET_COUNT]; at;
	     at = entry_at(cache, at)->next) {
		const struct entry *entry = entry_at(cache, at);
		size_t offset = copies.count;

		if (entry->key.low != key.low || entry->key.high != key.high)
			continue;
		for (size_t i = first_not_below(addresses, count, entry->first);
		     i < count && addresses[i] <= entry->last && !values[i].size; i++) {
			if (offset == copies.count)
				bytes_append(&copies, entry->value, entry->size);
			offsets[i] = offset;
			values[i].size = entry->size;
		}
	}
	pthread_mutex_unlock(&cache->lock);
	for (size_t i = 0; i < count; i++) {
		if (values[i].size)
			values[i].data = copies.items + offsets[i];
	}
	return copies.items;
}
