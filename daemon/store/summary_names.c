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

static void current_names_add(struct intern *names, const struct store_files *files)
{
	for (size_t level = 0; level < SUMMARY_LEVELS; level++) {
		for (struct store_block rest = { files->items, files->count }; rest.count;) {
			struct store_block block = block_take(&rest, level);

			for (enum summary_kind kind = 0; kind < SUMMARY_KINDS; kind++) {
				scoped_free char *name = summary_name(block, level, kind);

				intern_add_string(names, name);
			}
		}
	}
}

uint64_t summaries_prune(int folder)
{
	scoped(store_listing_deinit) struct store_listing listing = { 0 };
	scoped(intern_deinit) struct intern current = { 0 };
	uint64_t bytes = 0;
	struct stat status;

	if (store_list(store_reader_direct(folder), &listing) < 0)
		return 0;
	current_names_add(&current, &listing.files);
	for (uint32_t id = 0, found; id < intern_count(&listing.summaries); id++) {
		const char *name = intern_key(&listing.summaries, id);

		if (!intern_find(&current, name, strlen(name) + 1, &found))
			unlinkat(folder, name, 0);
		else if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += status.st_size;
	}
	return bytes;
}
