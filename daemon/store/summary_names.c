#include "daemon/store/summary_names.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/base/clock.h"

const struct summary_level summary_levels[SUMMARY_LEVELS] = {
	{ 5 * MINUTE, 10 * SECOND, 5000 },
	{ HOUR, MINUTE, 20000 },
	{ 6 * HOUR, 5 * MINUTE, 40000 },
};

struct store_block block_take(struct store_block *rest, size_t level)
{
	uint64_t length = summary_levels[level].length, number = rest->files->span.start / length;
	struct store_block block = {
		rest->files,
		first_index_where(i, rest->count, rest->files[i].span.start / length > number) ?: 1
	};

	rest->files += block.count;
	rest->count -= block.count;
	return block;
}

struct store_span block_span(struct store_block block)
{
	struct store_span span = block.files->span;

	for (size_t i = 0; i < block.count; i++)
		span.end = MAX(span.end, block.files[i].span.end);
	return span;
}

char *summary_name(struct store_block block, size_t level, enum summary_kind kind)
{
	uint64_t length = summary_levels[level].length, hash = 0;

	for (size_t i = 0; i < block.count; i++)
		hash = XXH3_64bits_withSeed(block.files[i].name, strlen(block.files[i].name), hash);
	return string_format(SUMMARY_FILE_PREFIX "%s-%" PRIu64 "-%" PRIu64 "m-%016" PRIx64,
			     kind == SUMMARY_STACKS ? "stacks" : "activity",
			     block.files->span.start / length * length / SECOND, length / MINUTE,
			     hash);
}

/* Notes the summaries of @block that the store has, and their size. */
static void block_measure(int folder, const struct store_listing *listing, struct store_block block,
			  size_t level, struct intern *current, struct summary_sizes *sizes)
{
	struct stat status;

	for (enum summary_kind kind = 0; kind < SUMMARY_KINDS; kind++) {
		scoped_free char *name = summary_name(block, level, kind);

		if (!store_listing_has(listing, name))
			continue;
		intern_add_string(current, name);
		if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		uint32_t id = intern_add_string(&sizes->first_profiles, block.files->name);

		if (id == sizes->bytes.count)
			array_append(&sizes->bytes, 0);
		sizes->bytes.items[id] += status.st_size;
		sizes->total += status.st_size;
	}
}

struct summary_sizes summaries_prune(int folder)
{
	scoped(store_listing_deinit) struct store_listing listing = { 0 };
	scoped(intern_deinit) struct intern current = { 0 };
	struct summary_sizes sizes = { 0 };

	if (store_list(store_reader_direct(folder), &listing) < 0)
		return sizes;
	for (size_t level = 0; level < SUMMARY_LEVELS; level++) {
		struct store_block rest = { listing.files.items, listing.files.count };

		while (rest.count)
			block_measure(folder, &listing, block_take(&rest, level), level, &current,
				      &sizes);
	}
	for (uint32_t id = 0, found; id < intern_count(&listing.summaries); id++) {
		const char *name = intern_key(&listing.summaries, id);

		if (!intern_find(&current, name, strlen(name) + 1, &found))
			unlinkat(folder, name, 0);
	}
	return sizes;
}

uint64_t summary_bytes_from(const struct summary_sizes *sizes, const char *profile)
{
	uint32_t id;

	return intern_find(&sizes->first_profiles, profile, strlen(profile) + 1, &id)
		       ? sizes->bytes.items[id]
		       : 0;
}

void summary_sizes_deinit(struct summary_sizes *sizes)
{
	intern_deinit(&sizes->first_profiles);
	free(sizes->bytes.items);
}
