/*
 * Profiles that unspool 0.1.0 stored hold raw kernel addresses, and their mappings of the kernel
 * and of anonymous memory reach from the lowest sampled address to the highest. The addresses give
 * away where the kernel was loaded, and such mappings never equal those of another file.
 */
#pragma once

#include "daemon/profile/profile.h"

#define ANONYMOUS_MAPPING_PATH "[anon]"

/*
 * Replaces `*profile`, if it is of that kind, by one with fixed bounds. Its kernel addresses become
 * 0, since the file does not say where the kernel's text started; the functions' names stay.
 */
void profile_fix_bounds(struct profile **profile);
