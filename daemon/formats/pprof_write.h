/* Writes a profile as gzipped pprof. */
#pragma once

#include "daemon/profile/profile.h"

/* Returns a negative errno, without a message. Leaves @fd open. */
int pprof_write(const struct profile *profile, int fd);
