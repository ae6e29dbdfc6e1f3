/* Writes the Firefox Profiler's "processed" format, which is JSON. */
#pragma once

#include "daemon/profile/named_stacks.h"

/* Writes the sample type that folded text would have. Adds a few names to @stacks. */
int firefox_write(struct named_stacks *stacks, const char *title, bool is_gzipped, FILE *file);
