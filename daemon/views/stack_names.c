#include "daemon/views/stack_names.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/profile/language.h"
#include "daemon/profile/truncation.h"
#include "daemon/views/rows/find_copies.h"
#include "daemon/views/rows/function_rows.h"

/* Folded text from perf marks kernel and inlined frames with a suffix. */
static uint32_t name_flags(const char *name)
{
	return (name_marks_truncation(name) ? FRAME_TRUNCATED : 0) |
	       (text_ends_with(name, "_[k]") ? FRAME_KERNEL : 0) |
	       (text_ends_with(name, "_[i]") ? FRAME_INLINED : 0);
}

static uint32_t address_name_add(struct named_stacks *stacks,
				 const struct profile_location *location)
{
	struct profile_mapping mapping = location_mapping(stacks->profile, location);
	size_t size = intern_size(&stacks->profile->strings, mapping.path);
	/*
	 * Only the end of the path is searched, so that a huge path does not slow down every
	 * address.
	 */
	const char *file = basename(profile_string(stacks->profile, mapping.path) +
				    (size > NAME_MAX + 1 ? size - NAME_MAX - 1 : 0));
	scoped_free char *name = string_format(
		"%s+0x%" PRIx64, *file ? file : "[unknown]",
		location->address - (*file ? mapping.start - mapping.file_offset : 0));

	return intern_add_string(&stacks->names, name);
}

struct function_names {
	struct function_copies copies;
	uint32_t *name_of_copy;
	uint32_t *flags_of_name;
};

static void location_add(struct named_stacks *stacks, const struct profile_location *location,
			 const struct function_names *functions, bool is_interpreter)
{
	const struct profile *profile = stacks->profile;
	size_t count = location->line_count ?: 1;
	uint32_t flags = location_is_kernel(profile, location) ? FRAME_KERNEL : 0;

	flags |= is_interpreter ? FRAME_INTERPRETER : 0;
	for (size_t i = count; i--;) {
		const struct profile_line *line = location->line_count ? &location->lines[i] : NULL;
		struct named_frame frame = {
			.file = line ? profile_function(profile, line->function)->file : 0,
			.module = location_mapping(profile, location).path,
			.line = line && (int32_t)line->line > 0 ? line->line : 0,
			.flags = flags | (i + 1 < count ? FRAME_INLINED : 0),
			.language = location_language(profile, location),
		};
		uint32_t copy;

		if (line && function_copy_id(&functions->copies, line->function, location->mapping,
					     &copy)) {
			frame.name = functions->name_of_copy[copy];
			frame.flags |= functions->flags_of_name[frame.name];
		} else {
			frame.name = address_name_add(stacks, location);
		}
		array_append(&stacks->by_location,
			     intern_add(&stacks->frames, &frame, sizeof(frame)));
	}
}

struct named_stacks named_stacks_make(const struct profile *profile)
{
	size_t count = intern_count(&profile->locations);
	struct named_stacks stacks = { .profile = profile, .starts = new_array(size_t, count + 1) };
	struct function_names functions = { .copies = function_copies_find(profile, NULL) };
	scoped_free bool *is_interpreter = profile_find_interpreter(profile);

	functions.name_of_copy = function_rows_name(&functions.copies, &stacks.names);
	functions.flags_of_name = new_array(uint32_t, intern_count(&stacks.names));
	for (size_t name = 0; name < intern_count(&stacks.names); name++)
		functions.flags_of_name[name] = name_flags(named_stacks_name(&stacks, name));
	for (size_t id = 0; id < count; id++) {
		location_add(&stacks, profile_location(profile, id), &functions,
			     is_interpreter && is_interpreter[id]);
		stacks.starts[id + 1] = stacks.by_location.count;
	}
	function_copies_deinit(&functions.copies);
	free(functions.name_of_copy);
	free(functions.flags_of_name);
	return stacks;
}
