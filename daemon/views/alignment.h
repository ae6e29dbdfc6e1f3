/*
 * Line numbers and the offsets that stand for unnamed functions hold only within one build. In a
 * difference of two builds they would show code that has merely moved as gone here and new there.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Replaces the difference `*profile` by one whose sides can be compared frame by frame:
 *
 * - The base's paths become those of the newer side.
 * - If the output @shows_lines, a function that starts at another line has its lines renumbered.
 *   If the sampled lines still do not match, it loses them on both sides.
 * - The unnamed functions of a module that was rebuilt become one frame, "MODULE+[unnamed]".
 *
 * Notices in the profile say what was done.
 */
void profile_align(struct profile **profile, bool shows_lines);
