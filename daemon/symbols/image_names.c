#include "daemon/symbols/image_names.h"

#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/symbols/file_symbols.h"
#include "daemon/symbols/jit_map.h"
#include "daemon/symbols/location_lines.h"
#include "daemon/symbols/symbol_lookup.h"

#define NOT_LOOKED_UP UINT32_MAX
/* A real table takes microseconds for an address, but a crafted one can take a tenth of a second.
 */
#define MAX_GO_LINES_TIME (2 * SECOND)

/* The cache holds one of these for each line of an address, followed by the function's strings. */
struct cached_line {
	uint32_t line, column, discriminator, start_line;
};

struct image_names *image_names_new(struct image *image, const char *path,
				    const struct symbolize_options *options)
{
	struct image_names *names = new_object(struct image_names);

	names->files = (struct symbol_files){ .image = image_ref(image),
					      .path = allocated(strdup(path)),
					      .options = options };
	names->profile = profile_new();
	return names;
}

void image_names_free(struct image_names *names)
{
	if (!names)
		return;
	symbol_files_deinit(&names->files);
	image_unref(names->files.image);
	free((char *)names->files.path);
	intern_deinit(&names->addresses);
	profile_free(names->profile);
	free(names->locations.items);
	free(names);
}

uint32_t image_names_request(struct image_names *names, uint64_t address)
{
	return intern_add(&names->addresses, &address, sizeof(address));
}

bool image_names_are_complete(const struct image_names *names)
{
	return names->has_runtime_names || symbol_files_have_table(&names->files) ||
	       has_mini_debug_info(&names->files);
}

static void location_set(struct image_names *names, uint64_t address,
			 const struct profile_line *lines, size_t line_count)
{
	for (size_t i = 0; i < line_count; i++)
		names->has_lines |= names->files.options->lines &&
				    profile_function(names->profile, lines[i].function)->file != 0;
	names->locations.items[image_names_request(names, address)] = profile_add_location(
		names->profile, PROFILE_NO_MAPPING, address, lines, line_count);
}

static void location_store(struct image_names *names, struct name_cache_key key, uint64_t address)
{
	const struct profile *profile = names->profile;
	const struct profile_location *location = profile_location(
		profile, names->locations.items[image_names_request(names, address)]);
	scoped_free struct bytes value = { 0 };

	for (size_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = &location->lines[i];
		const struct profile_function *function = profile_function(profile, line->function);
		const string_id strings[] = { function->name, function->system_name, function->file,
					      function->defined_in };

		bytes_append(&value,
			     &(struct cached_line){ line->line, line->column, line->discriminator,
						    function->start_line },
			     sizeof(struct cached_line));
		for (size_t n = 0; n < ARRAY_SIZE(strings); n++)
			bytes_append(&value, profile_string(profile, strings[n]),
				     intern_size(&profile->strings, strings[n]));
	}
	name_cache_add(names->files.options->cache, key, address, address, bytes_span(&value));
}

static void location_restore(struct image_names *names, uint64_t address, struct span value)
{
	scoped_free ARRAY(struct profile_line) lines = { 0 };
	const char *at = (const char *)value.data, *end = at + value.size;

	while (at < end) {
		struct cached_line line;
		struct profile_function function = { 0 };
		string_id *strings[] = { &function.name, &function.system_name, &function.file,
					 &function.defined_in };

		memcpy(&line, at, sizeof(line));
		at += sizeof(line);
		for (size_t n = 0; n < ARRAY_SIZE(strings); n++) {
			*strings[n] = profile_add_string(names->profile, at);
			at += strlen(at) + 1;
		}
		function.start_line = line.start_line;
		array_append(&lines,
			     (struct profile_line){ profile_add_function(names->profile, function),
						    line.line, line.column, line.discriminator });
	}
	location_set(names, address, lines.items, lines.count);
}

/* Takes the addresses that the cache has out of @addresses, and returns how many are left. */
static size_t locations_restore(struct image_names *names, struct name_cache_key key,
				uint64_t *addresses, size_t count)
{
	scoped_free struct span *values = new_array(struct span, count);
	scoped_free void *memory =
		name_cache_find(names->files.options->cache, key, addresses, count, values);
	size_t left = 0;

	for (size_t i = 0; i < count; i++) {
		if (memory && values[i].size)
			location_restore(names, addresses[i], values[i]);
		else
			addresses[left++] = addresses[i];
	}
	return left;
}

/* Go's own names come before its ELF symbols, which have suffixes such as ".abi0". */
static void runtime_frames_find(struct image_names *names, struct findings *findings)
{
	const struct symbolize_options *options = names->files.options;
	uint64_t end = MIN(monotonic_now() + MAX_GO_LINES_TIME, options->deadline ?: UINT64_MAX);

	for (size_t i = 0; i < findings->count; i++) {
		struct go_frames *frames = &findings->runtime_frames[i];

		go_frames_find(go_table_of(&names->files.image->module), findings->addresses[i],
			       options->lines || (options->go_lines && monotonic_now() < end),
			       frames);
		if (!frames->count)
			continue;
		free(findings->symbols[i].name);
		findings->symbols[i].name = take(frames->items[frames->count - 1].name);
		names->has_runtime_names = true;
	}
}

static void findings_add(struct image_names *names, struct dwarf_worker *worker,
			 const struct findings *findings)
{
	scoped_free size_t *starts = new_array(size_t, findings->count + 1);
	scoped_free struct profile_line *lines =
		location_lines_add(names->profile, worker, &names->files, findings, starts);

	for (size_t i = 0; i < findings->count; i++)
		location_set(names, findings->addresses[i], lines + starts[i],
			     starts[i + 1] - starts[i]);
}

static void file_look_up(struct image_names *names, struct dwarf_worker *worker,
			 uint64_t *addresses, size_t count)
{
	struct symbol_files *files = &names->files;
	struct name_cache_key key;

	symbol_files_prepare(files);

	bool reads_dwarf = files->options->lines && symbol_files_dwarf(files);
	bool is_cached = reads_dwarf && symbol_files_cache_key(files, "lines", &key);

	if (is_cached)
		count = locations_restore(names, key, addresses, count);
	if (!count)
		return;

	scoped(findings_deinit) struct findings findings = findings_make(addresses, count);

	file_symbols_find(worker, files, addresses, count, findings.symbols);
	if (!files->overwritten)
		runtime_frames_find(names, &findings);
	if (reads_dwarf)
		source_lines_find(&findings.lines, worker, files, addresses, findings.symbols,
				  count);
	findings_add(names, worker, &findings);
	/* A poor answer is not stored, since the next pass may get a better one. */
	if (!is_cached || files->lacks_companion || !dwarf_worker_has_answered(worker, files))
		return;
	for (size_t i = 0; i < count; i++)
		location_store(names, key, addresses[i]);
}

static int address_compare(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void image_names_look_up(struct image_names *names, struct dwarf_worker *worker, bool may_read,
			 uint64_t since)
{
	struct image *image = names->files.image;
	scoped_free ARRAY(uint64_t) addresses = { 0 };

	while (names->locations.count < intern_count(&names->addresses)) {
		const uint64_t *address = intern_key(&names->addresses, names->locations.count);

		array_append(&addresses, *address);
		array_append(&names->locations, NOT_LOOKED_UP);
	}
	if (!addresses.count)
		return;
	array_sort(&addresses, address_compare);
	if (may_read && image->elf) {
		file_look_up(names, worker, addresses.items, addresses.count);
		return;
	}

	scoped(findings_deinit) struct findings findings =
		findings_make(addresses.items, addresses.count);

	if (may_read && image->kind == IMAGE_ANONYMOUS)
		names->has_runtime_names |= jit_symbols_find(image, since, addresses.items,
							     addresses.count, findings.symbols);
	findings_add(names, worker, &findings);
}
