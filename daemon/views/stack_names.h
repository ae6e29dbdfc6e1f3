/* Gives every frame of a profile the name that reports show for it. */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * A named function gets the text of its row (see rows/function_rows.h), and any other frame is
 * called MODULE+0xOFFSET. The result refers to @profile. Free it with named_stacks_deinit().
 */
struct named_stacks named_stacks_make(const struct profile *profile);
