#include "daemon/profile/kernel_mapping.h"

#include "daemon/base/memory.h"
#include "daemon/base/text.h"
#include "daemon/profile/language.h"

/* Profilers and /proc/PID/maps give these names to user-space memory that is not a file. */
static const char *const user_prefixes[] = {
	"[anon", "[heap]",    "[stack",	   "[vdso",    "[vvar",	   "[vsyscall]",
	"[jit]", "[vectors]", "[sigpage]", "[uprobes", "[unknown", "[aio]",
};

bool is_kernel_mapping(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(user_prefixes); i++) {
		if (text_starts_with(path, user_prefixes[i]))
			return false;
	}
	return *path == '[' && !language_of_mapping(path);
}

/* Other profilers write raw kernel addresses, which have the top bit set in every 64-bit kernel. */
bool location_is_kernel(const struct profile *profile, const struct profile_location *location)
{
	if (location->mapping == PROFILE_NO_MAPPING)
		return false;

	const char *path =
		profile_string(profile, profile_mapping(profile, location->mapping)->path);

	return location->address >> 63 || is_kernel_mapping(path);
}
