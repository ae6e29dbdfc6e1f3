/*
 * Converts the mappings in profiles that unspool 0.1.0 stored.
 *
 * Those profiles hold raw kernel addresses, which give away where the kernel was loaded. And their
 * mappings of the kernel and of anonymous memory reach from the lowest sampled address to the
 * highest, so they never merge with those of another file.
 */
#pragma once

#include "daemon/profile/profile.h"

#define ANONYMOUS_MAPPING_PATH "[anon]"

/*
 * If `*profile` is of that kind, replaces it by one whose mappings have fixed bounds. Its kernel
 * addresses become 0, since the file does not say where the kernel's text started. The functions
 * keep their names.
 */
void profile_fix_bounds(struct profile **profile);
