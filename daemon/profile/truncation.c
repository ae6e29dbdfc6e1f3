#include "daemon/profile/truncation.h"

#include <string.h>

#include "daemon/base/text.h"

bool name_marks_truncation(const char *name)
{
	return text_starts_with(name, "[truncated");
}

bool location_marks_truncation(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location(profile, id);

	if (location->line_count != 1)
		return false;

	string_id name = profile_function(profile, location->lines[0].function)->name;

	return name_marks_truncation(profile_string(profile, name));
}

bool comment_hides_truncation(const char *comment)
{
	return !strcmp(comment, HIDDEN_TRUNCATION_COMMENT);
}

bool profile_hides_truncation(const struct profile *profile)
{
	array_for_each(comment, &profile->comments) {
		if (comment_hides_truncation(profile_string(profile, *comment)))
			return true;
	}
	return false;
}
