#include "daemon/sources/spe/record_cache.h"

#include <assert.h>
#include <sys/mman.h>

#define MIN_BITS 12
#define MAX_BITS 18

static_assert(sizeof(struct cached_record) == 64, "an entry fills one cache line");

/* The extra slots at the end save a search from wrapping around. */
static size_t slots_size(unsigned int bits)
{
	return (((size_t)1 << bits) + RECORD_CACHE_MAX_PROBES) * sizeof(struct cached_record);
}

static void slots_allocate(struct record_cache *cache, unsigned int bits)
{
	void *slots = mmap(NULL, slots_size(bits), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cache->slots = allocated(slots == MAP_FAILED ? NULL : slots);
	cache->bits = bits;
	/* On small pages, nearly every lookup in a large table would miss the TLB. */
	madvise(slots, slots_size(bits), MADV_HUGEPAGE);
}

void record_cache_init(struct record_cache *cache,
		       void (*write_back)(void *context, const struct cached_record *entry),
		       void *context)
{
	*cache = (struct record_cache){ .write_back = write_back, .context = context };
	slots_allocate(cache, MIN_BITS);
}

void record_cache_deinit(struct record_cache *cache)
{
	array_for_each(slot, &cache->used)
		image_unref(cache->slots[*slot].image);
	free(cache->used.items);
	munmap(cache->slots, slots_size(cache->bits));
}

void record_cache_write_back(const struct record_cache *cache, struct cached_record *entry)
{
	if (entry->sums.operations)
		cache->write_back(cache->context, entry);
	entry->sums = (struct record_sums){ 0 };
}

static void entry_evict(const struct record_cache *cache, struct cached_record *entry)
{
	record_cache_write_back(cache, entry);
	image_unref(entry->image);
	entry->in_use = false;
}

void record_cache_flush(struct record_cache *cache)
{
	array_for_each(slot, &cache->used)
		entry_evict(cache, &cache->slots[*slot]);
	cache->used.count = 0;
}

/* Returns a slot in which @key will be found. The caller must fill it. */
static struct cached_record *slot_take(struct record_cache *cache, const struct record_key *key)
{
	struct cached_record *entry = record_cache_home(cache, key);

	for (int i = 1; i < RECORD_CACHE_MAX_PROBES && entry->in_use; i++)
		entry++;
	if (entry->in_use)
		entry_evict(cache, entry);
	else
		array_append(&cache->used, entry - cache->slots);
	return entry;
}

static void cache_grow(struct record_cache *cache)
{
	struct cached_record *old_slots = cache->slots;
	scoped_free typeof(cache->used) old_used = cache->used;

	cache->used = (typeof(cache->used)){ 0 };
	slots_allocate(cache, cache->bits + 1);
	array_for_each(slot, &old_used)
		*slot_take(cache, &old_slots[*slot].key) = old_slots[*slot];
	munmap(old_slots, slots_size(cache->bits - 1));
}

struct cached_record *record_cache_insert(struct record_cache *cache, const struct record_key *key)
{
	bool is_half_full = cache->used.count >> (cache->bits - 1);

	if (is_half_full && cache->bits < MAX_BITS)
		cache_grow(cache);
	else if (is_half_full)
		record_cache_flush(cache);

	struct cached_record *entry = slot_take(cache, key);

	*entry = (struct cached_record){ .key = *key, .in_use = true };
	return entry;
}
