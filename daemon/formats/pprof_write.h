/* Writes a profile as gzipped pprof. */
#pragma once

#include "daemon/profile/profile.h"

/* Leaves @fd open. A failure has no message, since only the caller knows the file's name. */
int pprof_write(const struct profile *profile, int fd);
