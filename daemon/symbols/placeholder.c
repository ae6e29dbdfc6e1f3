#include "daemon/symbols/placeholder.h"

#include <inttypes.h>
#include <string.h>

char *placeholder_name(const char *path, uint64_t offset)
{
	return string_format("%s+0x%" PRIx64, basename(path), offset);
}

static bool is_placeholder(const char *name, const char *file)
{
	size_t length = strlen(file);

	return !strncmp(name, file, length) && !strncmp(name + length, "+0x", strlen("+0x"));
}

bool location_lacks_name(const struct profile *profile, const struct profile_location *location,
			 const char *path)
{
	if (!location->line_count)
		return true;

	const struct profile_function *outermost =
		profile_function(profile, location->lines[location->line_count - 1].function);
	const char *name = profile_string(profile, outermost->name ?: outermost->system_name);

	return !*name || (strstr(name, "+0x") && (is_placeholder(name, basename(path)) ||
						  is_placeholder(name, KERNEL_PLACEHOLDER)));
}
