#include "daemon/views/frames.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "daemon/profile/kernel_mapping.h"
#include "daemon/views/function_rows.h"

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && !strcmp(text + length - strlen(suffix), suffix);
}

/* Other producers write the kernel's own addresses, which in every 64-bit kernel are the upper. */
static bool is_in_kernel(const struct profile *profile, const struct profile_location *location)
{
	if (location->mapping == PROFILE_NO_MAPPING)
		return false;

	const char *path =
		profile_string(profile, profile_mapping(profile, location->mapping)->path);

	return location->address >> 63 || is_kernel_mapping(path);
}

/* Folded text from perf marks kernel and inlined frames with a suffix. */
static uint32_t name_flags(const char *name)
{
	return (has_prefix(name, "[truncated") ? FRAME_TRUNCATED : 0) |
	       (has_suffix(name, "_[k]") ? FRAME_KERNEL : 0) |
	       (has_suffix(name, "_[i]") ? FRAME_INLINED : 0);
}

static uint32_t name_add(struct frame_table *table, const char *name)
{
	return intern_add(&table->names, name, strlen(name) + 1);
}

static uint32_t address_name_add(struct frame_table *table, const struct profile_location *location)
{
	static const struct profile_mapping none;
	const struct profile_mapping *mapping =
		location->mapping == PROFILE_NO_MAPPING
			? &none
			: profile_mapping(table->profile, location->mapping);
	size_t size = intern_size(&table->profile->strings, mapping->path);
	/* However long the path, each of a million addresses costs the same. */
	const char *file = basename(profile_string(table->profile, mapping->path) +
				    (size > NAME_MAX + 1 ? size - NAME_MAX - 1 : 0));
	scoped_free char *name = string_format(
		"%s+0x%" PRIx64, *file ? file : "[unknown]",
		location->address - (*file ? mapping->start - mapping->file_offset : 0));

	return name_add(table, name);
}

struct function_names {
	struct function_copies copies;
	uint32_t *name_of_copy;
	uint32_t *flags_of_name;
};

static void location_add(struct frame_table *table, const struct profile_location *location,
			 const struct function_names *functions)
{
	const struct profile *profile = table->profile;
	size_t count = location->line_count ?: 1;
	uint32_t flags = is_in_kernel(profile, location) ? FRAME_KERNEL : 0;

	for (size_t i = count; i--;) {
		const struct profile_line *line = location->line_count ? &location->lines[i] : NULL;
		struct named_frame frame = {
			.file = line ? profile_function(profile, line->function)->file : 0,
			.line = line && (int32_t)line->line > 0 ? line->line : 0,
			.flags = flags | (i + 1 < count ? FRAME_INLINED : 0),
		};
		uint32_t copy;

		if (line && function_copy_id(&functions->copies, line->function, location->mapping,
					     &copy)) {
			frame.name = functions->name_of_copy[copy];
			frame.flags |= functions->flags_of_name[frame.name];
		} else {
			frame.name = address_name_add(table, location);
		}
		if (location->mapping != PROFILE_NO_MAPPING)
			frame.module = profile_mapping(profile, location->mapping)->path;
		array_append(&table->by_location,
			     intern_add(&table->frames, &frame, sizeof(frame)));
	}
}

struct frame_table frame_table_make(const struct profile *profile)
{
	size_t count = intern_count(&profile->locations);
	struct frame_table table = { .profile = profile, .starts = new_array(size_t, count + 1) };
	struct function_names functions = { .copies = function_copies_find(profile, NULL) };

	functions.name_of_copy = function_rows_name(&functions.copies, &table.names);
	functions.flags_of_name = new_array(uint32_t, intern_count(&table.names));
	for (size_t name = 0; name < intern_count(&table.names); name++)
		functions.flags_of_name[name] = name_flags(frame_table_name(&table, name));
	for (size_t id = 0; id < count; id++) {
		location_add(&table, profile_location(profile, id), &functions);
		table.starts[id + 1] = table.by_location.count;
	}
	function_copies_deinit(&functions.copies);
	free(functions.name_of_copy);
	free(functions.flags_of_name);
	return table;
}

void frame_table_deinit(struct frame_table *table)
{
	intern_deinit(&table->names);
	intern_deinit(&table->frames);
	free(table->by_location.items);
	free(table->starts);
	free(table->stack.items);
}

void frame_table_expand(struct frame_table *table, uint32_t id)
{
	const struct profile_sample *sample = profile_sample(table->profile, id);
	size_t count = 0;

	for (size_t i = 0; i < sample->depth; i++)
		count += table->starts[sample->locations[i] + 1] -
			 table->starts[sample->locations[i]];
	table->stack.count = 0;

	uint32_t *out = array_extend(&table->stack, count);

	for (size_t i = sample->depth; i--;) {
		const size_t *start = &table->starts[sample->locations[i]];

		for (size_t at = start[0]; at < start[1]; at++)
			*out++ = table->by_location.items[at];
	}
}
