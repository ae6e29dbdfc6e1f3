/* Writes the stack of each thread in a profile, and lists the threads that have equal ones
 * together. */
#pragma once

#include "daemon/profile/profile.h"

/* Only the threads of process @pid are written. Returns their number. */
size_t thread_stacks_write(const struct profile *profile, int64_t pid, FILE *file);
