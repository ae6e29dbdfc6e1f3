/*
 * Pairs the paths of the two sides of a difference. Two builds of a program seldom have the same
 * paths: they are made in different folders, and installed under different names. A difference must
 * not show that as a change.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Replaces the difference `*profile`. Each mapped file and source file that only the base has gets
 * the path of its counterpart on the newer side, if one is found.
 */
void profile_pair_paths(struct profile **profile);
