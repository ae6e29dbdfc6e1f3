/*
 * Two builds of a program seldom have the same paths: they are made in other folders, and
 * installed under other names. A difference must not take that for a change.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Replaces the difference `*profile` by one in which each mapped file and source file that only the
 * base has bears the path of its counterpart on the newer side, if it has one.
 */
void profile_pair_paths(struct profile **profile);
