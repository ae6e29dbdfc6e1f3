#include "daemon/base/intern.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/*
 * The table uses open addressing, and is at most two thirds full. A bucket repeats its entry, which
 * saves one of the three cache misses of a lookup in a large table.
 */
struct intern_bucket {
	uint32_t hash;
	uint32_t id_plus_one;
	struct intern_entry entry;
};

/* The seed is random, because users choose the keys and must not be able to predict collisions. */
static uint64_t seed;

__attribute__((constructor)) static void seed_init(void)
{
	memcpy(&seed, (const void *)getauxval(AT_RANDOM), sizeof(seed));
}

void intern_deinit(struct intern *table)
{
	free(table->words.items);
	free(table->entries.items);
	free(table->buckets);
	*table = (struct intern){ 0 };
}

static void buckets_grow(struct intern *table)
{
	size_t count = table->bucket_count ? 2 * table->bucket_count : 64;
	struct intern_bucket *buckets = new_array(struct intern_bucket, count);

	for (size_t i = 0; i < table->bucket_count; i++) {
		struct intern_bucket bucket = table->buckets[i];
		size_t at = bucket.hash & (count - 1);

		if (!bucket.id_plus_one)
			continue;
		while (buckets[at].id_plus_one)
			at = (at + 1) & (count - 1);
		buckets[at] = bucket;
	}
	free(table->buckets);
	table->buckets = buckets;
	table->bucket_count = count;
}

/* Returns the bucket that holds @key, or the empty bucket where it belongs. */
static inline struct intern_bucket *bucket_find(const struct intern *table, const void *key,
						size_t size, uint32_t hash)
{
	size_t mask = table->bucket_count - 1, at = hash & mask;

	for (; table->buckets[at].id_plus_one; at = (at + 1) & mask) {
		const struct intern_bucket *bucket = &table->buckets[at];

		if (bucket->hash == hash && bucket->entry.size == size &&
		    !memcmp(table->words.items + bucket->entry.offset, key, size))
			break;
	}
	return &table->buckets[at];
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	/* The items of an empty array are NULL, which memcpy() and memcmp() must not be given. */
	key = key ?: "";
	if (3 * intern_count(table) >= 2 * table->bucket_count)
		buckets_grow(table);

	uint32_t hash = XXH3_64bits_withSeed(key, size, seed);
	struct intern_bucket *bucket = bucket_find(table, key, size, hash);

	if (!bucket->id_plus_one) {
		const struct intern_entry entry = { table->words.count, size };

		/* An entry cannot describe more. Every caller's own limits are far lower. */
		if (table->words.count > UINT32_MAX || size > UINT32_MAX)
			allocated(NULL);
		array_append(&table->entries, entry);
		memcpy(array_extend(&table->words, (size + 7) / 8), key, size);
		*bucket = (struct intern_bucket){ hash, intern_count(table), entry };
	}
	return bucket->id_plus_one - 1;
}

bool intern_find(const struct intern *table, const void *key, size_t size, uint32_t *id)
{
	if (!table->bucket_count)
		return false;

	uint32_t found =
		bucket_find(table, key, size, XXH3_64bits_withSeed(key, size, seed))->id_plus_one;

	if (found)
		*id = found - 1;
	return found;
}
