#include "daemon/runtimes/hotspot/cache.h"

#include "daemon/runtimes/code_table.h"
#include "daemon/runtimes/runtime.h"

static size_t total_bytes;

static void *entry_new(struct jvm_cache *cache, size_t size)
{
	cache->bytes += size;
	total_bytes += size;
	return allocated(calloc(1, size));
}

static void function_drop(struct runtime_function *function)
{
	if (function)
		runtime_function_unref(function);
}

static void blob_free(struct cached_blob *blob)
{
	array_for_each(entry, &blob->sites) {
		for (size_t i = 0; i < entry->site->frame_count; i++)
			function_drop(entry->site->frames[i].function);
		free(entry->site);
	}
	function_drop(blob->stub);
	free(blob->sites.items);
	free(blob);
}

static void method_free(struct cached_method *method)
{
	function_drop(method->function);
	free(method);
}

static void old_entries_free(struct jvm_cache *cache)
{
	array_for_each(blob, &cache->old_blobs)
		blob_free(*blob);
	array_for_each(method, &cache->old_methods)
		method_free(*method);
	cache->old_blobs.count = cache->old_methods.count = 0;
}

void jvm_cache_deinit(struct jvm_cache *cache)
{
	struct cached_method *method = cache->methods;

	HASH_CLEAR(hh, cache->methods);
	while (method)
		method_free(take_replacing(method, method->hh.next));
	array_for_each(entry, &cache->blobs)
		blob_free(entry->blob);
	old_entries_free(cache);
	free(cache->blobs.items);
	free(cache->old_blobs.items);
	free(cache->old_methods.items);
	total_bytes -= cache->bytes;
	*cache = (struct jvm_cache){ 0 };
}

bool jvm_cache_is_full(const struct jvm_cache *cache)
{
	return cache->bytes > JVM_CACHE_BYTES ||
	       total_bytes + runtime_functions_bytes() > MAX_CODE_BYTES;
}

/*
 * The size counts all entries since the cache was last empty. So a JVM that keeps replacing its
 * code also loses the entries that nothing asks for any more.
 */
void jvm_cache_trim(struct jvm_cache *cache)
{
	if (jvm_cache_is_full(cache))
		jvm_cache_deinit(cache);
	else
		old_entries_free(cache);
}

static size_t first_blob_ending_after(const struct jvm_cache *cache, uint64_t address)
{
	return first_index_where(i, cache->blobs.count, cache->blobs.items[i].end > address);
}

struct cached_blob *jvm_cache_blob(const struct jvm_cache *cache, uint64_t address)
{
	size_t index = first_blob_ending_after(cache, address);
	struct cached_blob *cached =
		index < cache->blobs.count ? cache->blobs.items[index].blob : NULL;

	return cached && address >= cached->blob.code ? cached : NULL;
}

/* Removes the blobs that overlap a range. Returns the index at which that range belongs. */
static size_t blobs_remove(struct jvm_cache *cache, uint64_t start, uint64_t end)
{
	size_t first = first_blob_ending_after(cache, start), last = first;
	struct blob_entry *items = cache->blobs.items;

	for (; last < cache->blobs.count && items[last].blob->blob.start < end; last++)
		array_append(&cache->old_blobs, items[last].blob);
	if (last > first)
		memmove(items + first, items + last, (cache->blobs.count - last) * sizeof(*items));
	cache->blobs.count -= last - first;
	return first;
}

static struct cached_blob *blob_add(struct jvm_cache *cache, const struct jvm_blob *blob,
				    struct read_time time)
{
	struct cached_blob *cached = jvm_cache_blob(cache, blob->code);

	if (cached && cached->blob.start == blob->start && cached->blob.end == blob->end &&
	    cached->blob.id == blob->id && cached->blob.method == blob->method) {
		/* The first read may have come while the JVM was still filling in the header. */
		cached->blob = *blob;
		cached->presence.until = time.before;
		return cached;
	}
	cached = entry_new(cache, sizeof(*cached));
	cached->blob = *blob;
	cached->presence = presence_new(time);
	if (!blob->method) {
		scoped_free char *name = string_format(STUB_NAME("%s"), blob->name);

		cached->stub = runtime_function_get(hotspot_runtime.name, name, "", 0);
	}

	size_t index = blobs_remove(cache, blob->start, blob->end);

	array_insert(&cache->blobs, index, (struct blob_entry){ blob->end, cached });
	return cached;
}

static uint64_t site_key(int32_t offset, bool is_return)
{
	return (uint64_t)is_return << 32 | (uint32_t)offset;
}

static size_t first_site_from(const struct cached_blob *blob, uint64_t key)
{
	return first_index_where(i, blob->sites.count, blob->sites.items[i].key >= key);
}

struct cached_site *jvm_cache_site(const struct cached_blob *blob, uint64_t pc, bool is_return)
{
	int32_t offset = (int32_t)(pc - blob->blob.code);
	size_t index = first_site_from(blob, site_key(offset, is_return));
	struct cached_site *site = index < blob->sites.count ? blob->sites.items[index].site : NULL;

	return site && site->is_return == is_return && site->after < offset ? site : NULL;
}

static void site_add(struct jvm_cache *cache, struct cached_blob *cached,
		     const struct jvm_query *query, const struct jvm_answer *answer)
{
	const struct jvm_blob *blob = &cached->blob;
	const struct java_scopes *scopes = answer->scopes;
	int32_t offset = (int32_t)(query->address - blob->code);
	bool is_return = query->kind == QUERY_RETURN;

	if ((is_return && !answer->facts) || (blob->kind == BLOB_COMPILED && !scopes) ||
	    jvm_cache_site(cached, query->address, is_return))
		return;

	size_t scope_count = scopes ? scopes->count : 0;
	size_t count = scope_count ?: blob->method != 0;
	struct cached_site *site = entry_new(cache, sizeof(*site) + count * sizeof(*site->frames));

	site->is_return = is_return;
	site->has_own_scopes = scope_count && scopes->until == offset;
	site->after = is_return ? offset - 1 : scopes ? scopes->after : -1;
	site->until = is_return ? offset : scopes ? scopes->until : INT32_MAX;
	if (is_return)
		site->facts = *answer->facts;
	site->frame_count = count;
	for (size_t i = 0; i < count; i++)
		site->frames[i].scope = scope_count ? scopes->items[i]
						    : (struct java_scope){ blob->method, NO_BCI };

	uint64_t key = site_key(site->until, is_return);

	array_insert(&cached->sites, first_site_from(cached, key),
		     (struct site_entry){ key, site });
}

/* The seed is random, so that no user can choose addresses that all fall into one bucket. */
static unsigned int address_hash(uint64_t address)
{
	static uint64_t multiplier;

	if (!multiplier) {
		arc4random_buf(&multiplier, sizeof(multiplier));
		multiplier |= 1;
	}
	return __builtin_bswap64(address * multiplier);
}

struct cached_method *jvm_cache_method(const struct jvm_cache *cache, uint64_t address)
{
	unsigned int hash = address_hash(address);
	struct cached_method *method;

	HASH_FIND_BYHASHVALUE(hh, cache->methods, &address, sizeof(address), hash, method);
	return method;
}

static void method_add(struct jvm_cache *cache, uint64_t address, const struct java_method *method,
		       struct read_time time)
{
	struct cached_method *cached = jvm_cache_method(cache, address);
	struct runtime_function *function =
		method ? runtime_function_get(hotspot_runtime.name, method->name, method->file,
					      method->first_line)
		       : NULL;
	size_t lines_size = method ? method->line_count * sizeof(*method->lines) : 0;

	if (cached && cached->function == function &&
	    (!method ||
	     (cached->class_id == method->class_id && cached->bytecode == method->bytecode &&
	      cached->line_count == method->line_count &&
	      !memcmp(cached->lines, method->lines, lines_size)))) {
		function_drop(function);
		cached->presence.until = time.before;
		return;
	}
	if (cached) {
		HASH_DEL(cache->methods, cached);
		array_append(&cache->old_methods, cached);
	}
	cached = entry_new(cache, sizeof(*cached) + lines_size);
	cached->address = address;
	cached->presence = presence_new(time);
	cached->function = function;
	if (method) {
		cached->class_id = method->class_id;
		cached->bytecode = method->bytecode;
		cached->bytecode_size = method->bytecode_size;
		cached->line_count = method->line_count;
		memcpy(cached->lines, method->lines, lines_size);
	}

	unsigned int hash = address_hash(address);

	HASH_ADD_BYHASHVALUE(hh, cache->methods, address, sizeof(address), hash, cached);
}

void jvm_cache_add(struct jvm_cache *cache, const struct jvm_query *query,
		   const struct jvm_answer *answer, struct read_time time)
{
	if (query->kind == QUERY_METHOD) {
		method_add(cache, query->address, answer->method, time);
	} else if (!answer->blob) {
		blobs_remove(cache, query->address, query->address + 1);
	} else {
		struct cached_blob *cached = blob_add(cache, answer->blob, time);

		if (query->kind != QUERY_BLOB && query->address >= cached->blob.code)
			site_add(cache, cached, query, answer);
	}
}
