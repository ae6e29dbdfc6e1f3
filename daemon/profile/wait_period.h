/*
 * When there are very many waits, the sampler picks them with a longer period than the profile's. A
 * comment says so, because a wait that is shorter than that period may then have been a random
 * pick.
 */
#pragma once

#include "daemon/profile/profile.h"

/* @period is in nanoseconds. */
void profile_note_wait_period(struct profile *profile, uint64_t period);
bool comment_is_wait_period(const char *comment);

/* Returns the longest period that has been noted, in nanoseconds, or 0. */
double profile_wait_period(const struct profile *profile);
