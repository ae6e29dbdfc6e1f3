/*
 * A frame whose function has no name gets a placeholder, "FILE+0xOFFSET", so that every reader of
 * the profile can show it. The offset is that of the function's start if the unwind tables give it,
 * which keeps the function in one row. A later pass replaces placeholders by real names.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Stand for the file of kernel code, and of code outside any mapping. */
#define KERNEL_PLACEHOLDER "[kernel]"
#define UNKNOWN_PLACEHOLDER "[unknown]"

/* The caller frees the result. */
char *placeholder_name(const char *path, uint64_t offset);

/* Whether @location, in the file at @path, has no function or only a placeholder for it. */
bool location_lacks_name(const struct profile *profile, const struct profile_location *location,
			 const char *path);
