/* The comments that say where a profile comes from: host, command, kernel and unspool's version. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Adds these for a profile that was recorded on this machine. @command ends with NULL. None of the
 * comments holds a time or a count, so a merge of one host's profiles keeps each of them once.
 */
void profile_add_origin(struct profile *profile, char *const *command);

bool comment_is_origin(const char *comment);

/*
 * Describes the origin in up to two printable lines, "Host: ..." and "Command: ...". Where a merge
 * has several values, they give the first and count the others. The caller frees the text.
 */
char *profile_origin(const struct profile *profile);
