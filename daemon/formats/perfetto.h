/* Writes a Perfetto trace. Its samples are StackSample packets, which Perfetto reads since v58. */
#pragma once

#include "daemon/profile/named_stacks.h"

/*
 * Writes all sample types, and adds a few names to @stacks. Refuses a profile with negative values,
 * such as a difference.
 */
int perfetto_write(struct named_stacks *stacks, const char *title, FILE *file);
