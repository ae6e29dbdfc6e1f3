/* Each of these replaces `*profile`. Those that fail leave it, and a message to be freed. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * The index of the type that a user means by @name: a name in any letter case, an index, or NULL
 * for the default. If there is no such type, the number of types.
 */
size_t profile_choose_type(const struct profile *profile, const char *name);

/* Keeps only that sample type. */
int profile_narrow(struct profile **profile, const char *name);

/* Gives each stack a new root, such as "[comm: nginx]". */
void profile_group(struct profile **profile, const char *key);

/* Cuts off what the producer's drop_frames and keep_frames ask viewers to hide, as pprof does. */
int profile_prune(struct profile **profile);
