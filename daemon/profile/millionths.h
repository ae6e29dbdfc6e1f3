/*
 * Counts that have fractions, as folded text may. A profile's values are integers, so these are
 * held in the unit "millionths". The unit goes wherever the profile does, also into a pprof file.
 */
#pragma once

#include "daemon/profile/profile.h"

#define MILLIONTHS_UNIT "millionths"
#define MILLION 1000000

enum {
	MILLIONTHS_TEXT_SIZE = PROFILE_NUMBER_SIZE + 1
};

bool profile_has_millionths(const struct profile *profile, size_t type);

/* @value as it would be typed: 2500000 is "2.5", and 3000000 is "3". Returns @text. */
const char *millionths_format(int64_t value, char text[MILLIONTHS_TEXT_SIZE]);

/*
 * Turns the whole counts of @profile into millionths if @other has those, so that the two can be
 * merged or compared. Returns whether it did.
 */
bool millionths_match(struct profile *profile, const struct profile *other);
