/*
 * Changes which values and frames a profile has. Each function that takes `struct profile **`
 * replaces the profile, or leaves it unchanged if it fails.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Returns the index of the type that a user means by @name, which is a name in any letter case, an
 * index, or NULL for the default. If there is no such type, returns the number of types.
 */
size_t profile_choose_type(const struct profile *profile, const char *name);

/* Keeps only the sample type @name. */
int profile_narrow(struct profile **profile, const char *name);

/* Gives each stack a new root frame that shows its label @key, such as "[comm: nginx]". */
void profile_group(struct profile **profile, const char *key);

/* Cuts off what the producer's drop_frames and keep_frames ask viewers to hide, as pprof does. */
int profile_prune(struct profile **profile);
