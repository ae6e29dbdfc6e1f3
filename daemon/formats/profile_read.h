/* Reads a profile in whichever format it is, and recognises what is mistaken for one. */
#pragma once

#include "daemon/profile/profile.h"

/* pprof, gperftools' CPU profile or folded text, gzipped or not. Fails as pprof_read() does. */
int profile_read(int fd, struct profile **ret);
