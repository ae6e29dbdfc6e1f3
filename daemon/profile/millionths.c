#include "daemon/profile/millionths.h"

#include <inttypes.h>
#include <string.h>

static bool has_unit(const struct profile *profile, size_t type, const char *unit)
{
	return type < profile->sample_types.count &&
	       !strcmp(profile_string(profile, profile->sample_types.items[type].unit), unit);
}

bool profile_has_millionths(const struct profile *profile, size_t type)
{
	return has_unit(profile, type, MILLIONTHS_UNIT);
}

const char *millionths_format(int64_t value, char text[MILLIONTHS_TEXT_SIZE])
{
	uint64_t size = value_size(value);
	char *end = text + snprintf(text, MILLIONTHS_TEXT_SIZE, "%s%" PRIu64 ".%06" PRIu64,
				    value < 0 ? "-" : "", size / MILLION, size % MILLION);

	while (end[-1] == '0')
		end--;
	*(end[-1] == '.' ? end - 1 : end) = '\0';
	return text;
}

bool millionths_match(struct profile *profile, const struct profile *other)
{
	uint64_t room = INT64_MAX / MILLION;

	if (profile->sample_types.count != 1 || !has_unit(profile, 0, "count") ||
	    !profile_has_millionths(other, 0))
		return false;
	array_for_each(value, &profile->values) {
		if (__builtin_sub_overflow(room, value_size(*value), &room))
			return false;
	}
	array_for_each(value, &profile->values)
		*value *= MILLION;
	profile->sample_types.items[0].unit = profile_add_string(profile, MILLIONTHS_UNIT);
	return true;
}
