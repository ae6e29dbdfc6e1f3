/*
 * Makes the two sides of a difference comparable when they are different builds. Line numbers, and
 * the offsets that stand for unnamed functions, hold only within one build. Code that has merely
 * moved would otherwise show as gone from one place and new in another.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Replaces the difference `*profile` by one whose sides can be compared frame by frame:
 *
 * - The base's paths become those of the newer side.
 * - If @shows_lines, a function that starts at another line has its lines renumbered. If the
 *   sampled lines still do not match, the function loses them on both sides.
 * - The unnamed functions of a module that was rebuilt become one frame, "MODULE+[unnamed]".
 *
 * Notices in the profile say what was done.
 */
void profile_align(struct profile **profile, bool shows_lines);
