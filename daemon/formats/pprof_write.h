/* Writes a profile as gzipped pprof. */
#pragma once

#include "daemon/profile/profile.h"

/* Leaves @fd open. A failure has no message, since only the caller knows the file's name. */
int pprof_write(const struct profile *profile, int fd);

/* Returns a new memfd that holds the profile, with its offset at the end; or a negative errno. */
int pprof_write_memfd(const struct profile *profile);
