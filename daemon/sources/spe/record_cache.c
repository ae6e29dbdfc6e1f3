#include "daemon/sources/spe/record_cache.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define MIN_BITS 12
#define MAX_BITS 18
#define HUGE_PAGE (2 << 20)

static_assert(sizeof(struct cached_record) == 64, "an entry fills one cache line");

/* The extra slots at the end save a search from wrapping around. */
static void slots_allocate(struct record_cache *cache, unsigned int bits)
{
	size_t size = (((size_t)1 << bits) + RECORD_CACHE_MAX_PROBES) * sizeof(*cache->slots);
	size_t alignment = size < HUGE_PAGE ? sizeof(*cache->slots) : HUGE_PAGE;
	void *slots = allocated(aligned_alloc(alignment, roundup(size, alignment)));

	/* On small pages, nearly every lookup in a large table would miss the TLB. */
	if (alignment == HUGE_PAGE)
		madvise(slots, size & -(size_t)HUGE_PAGE, MADV_HUGEPAGE);
	cache->slots = memset(slots, 0, size);
	cache->bits = bits;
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
	free(cache->slots);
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
	scoped_free struct cached_record *old_slots = cache->slots;
	scoped_free typeof(cache->used) old_used = cache->used;

	cache->used = (typeof(cache->used)){ 0 };
	slots_allocate(cache, cache->bits + 1);
	array_for_each(slot, &old_used)
		*slot_take(cache, &old_slots[*slot].key) = old_slots[*slot];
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
