/* Each of these replaces `*profile`. Those that fail leave it, and a message to be freed. */
#pragma once

#include "daemon/profile/profile.h"

/* Keeps one sample type: the one of that @name in any letter case, or of that index. */
int profile_narrow(struct profile **profile, const char *name, char **error);

/* Gives each stack a new root, such as "[comm: nginx]". */
void profile_group(struct profile **profile, const char *key);

/* Cuts off what the producer's drop_frames and keep_frames ask viewers to hide, as pprof does. */
int profile_prune(struct profile **profile, char **error);
