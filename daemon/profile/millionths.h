/*
 * Folded text may have counts with fractions. A profile's values are integers, so such counts are
 * held in the unit "millionths". The unit stays with the profile, also in a pprof file.
 */
#pragma once

#include "daemon/profile/profile.h"

#define MILLIONTHS_UNIT "millionths"
#define MILLION 1000000

enum {
	MILLIONTHS_TEXT_SIZE = PROFILE_NUMBER_SIZE + 1
};

bool profile_has_millionths(const struct profile *profile, size_t type);

/* Formats @value as a decimal count: 2500000 is "2.5", and 3000000 is "3". Returns @text. */
const char *millionths_format(int64_t value, char text[MILLIONTHS_TEXT_SIZE]);

/*
 * If @other counts in millionths, converts the whole counts of @profile to that unit, so that the
 * two can be merged or compared. Tells whether it did.
 */
bool millionths_match(struct profile *profile, const struct profile *other);
