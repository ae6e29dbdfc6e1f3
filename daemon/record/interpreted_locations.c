#include "daemon/record/interpreted_locations.h"

#include "daemon/base/text.h"
#include "daemon/profile/language.h"
#include "daemon/runtimes/runtime.h"

#define UNREAD_PHRASE ": cannot read "

uint32_t interpreted_location_add(struct profile *profile, const struct frame *frame)
{
	const struct runtime_function *function = frame->owner;
	scoped_free char *path = string_format("[%s]", function->language);
	const struct profile_mapping mapping = {
		.limit = UINT64_MAX,
		.path = profile_add_string(profile, path),
		.flags = MAPPING_HAS_FUNCTIONS | MAPPING_HAS_FILES | MAPPING_HAS_LINES,
	};
	string_id name = profile_add_string(profile, function->name);
	string_id file = profile_add_string(profile, function->file);
	const struct profile_function named = { .name = name,
						.system_name = profile_system_name(profile, name),
						.file = file,
						.start_line = function->start_line,
						.defined_in = file };
	const struct profile_line line = { .function = profile_add_function(profile, named),
					   .line = (uint32_t)frame->address };

	return profile_add_location(profile, profile_add_mapping(profile, mapping), 0, &line, 1);
}

void interpreter_comment_add(struct profile *profile, const struct image *image)
{
	const struct interpreter *interpreter = image->interpreter;

	if (!interpreter)
		return;

	scoped_free char *mapping = string_format("[%s]", interpreter->runtime->name);
	enum language language = language_of_mapping(mapping);

	if (!interpreter->obstacle) {
		profile_add_interpreter(profile, language, image->path,
					!is_interpreter_path(image->path));
		return;
	}

	scoped_free char *comment = string_format(
		"%s" UNREAD_PHRASE "%s%s%s in %s, as %s; %s", interpreter->runtime->name,
		language_title(language), *interpreter->version ? " " : "", interpreter->version,
		image->path, interpreter->obstacle, interpreter->cure);

	profile_add_comment(profile, comment);
}

bool comment_is_unread_interpreter(const char *comment)
{
	return text_starts_with(comment + strcspn(comment, ": "), UNREAD_PHRASE);
}
