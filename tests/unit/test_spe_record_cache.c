/* The cache of SPE records stays bounded, and writes back exactly what was added to it. */
#include "daemon/sources/spe/record_cache.h"
#include "tests/support/unit.h"

/* Each key's tid is its index in the array of counts. */
static void counts_subtract(void *context, const struct cached_record *entry)
{
	int64_t *counts = context;

	counts[entry->key.tid] -= entry->sums.operations;
}

/* Returns the size that the cache reached, in bits. */
static unsigned int random_keys_check(const uint64_t *addresses, size_t key_count)
{
	scoped_free int64_t *counts = new_array(int64_t, key_count);
	struct image *image = image_new(IMAGE_FILE, "program");
	struct record_cache cache;
	uint64_t seed = 1;

	record_cache_init(&cache, counts_subtract, counts);
	for (size_t i = 0; i < 4 * key_count; i++) {
		pid_t tid = (pid_t)random_below(&seed, key_count);
		struct record_key key = { addresses[tid], .tid = tid };
		struct cached_record *entry = record_cache_find(&cache, &key);

		if (!entry) {
			entry = record_cache_insert(&cache, &key);
			entry->image = image_ref(image);
			assert_ptr_equal(record_cache_find(&cache, &key), entry);
		}
		entry->sums.operations++;
		counts[tid]++;
	}
	record_cache_flush(&cache);
	for (size_t i = 0; i < key_count; i++)
		assert_int_equal(counts[i], 0);
	assert_int_equal(image->references, 1);
	image_unref(image);

	unsigned int bits = cache.bits;

	record_cache_deinit(&cache);
	return bits;
}

static void more_keys_than_fit_lose_nothing(UNUSED_STATE)
{
	const size_t count = 400000;
	scoped_free uint64_t *addresses = new_array(uint64_t, count);
	uint64_t seed = 2;

	for (size_t i = 0; i < count; i++)
		addresses[i] = random_next(&seed);
	assert_true((size_t)1 << random_keys_check(addresses, count) < count);
}

static void colliding_keys_lose_nothing(UNUSED_STATE)
{
	uint64_t addresses[10000];

	/* Each address cancels its tid in the hash, so all the keys have one home. */
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		addresses[i] = (uint64_t)i << 24;
	assert_true((size_t)1 << random_keys_check(addresses, ARRAY_SIZE(addresses)) <
		    ARRAY_SIZE(addresses));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(more_keys_than_fit_lose_nothing),
		cmocka_unit_test(colliding_keys_lose_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
