/* Reads a profile in any format that unspool knows. A new input format is recognised here. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Reads pprof, gperftools' CPU profile or folded text, each gzipped or not. Leaves @fd open. The
 * message of a failure is worded to follow "cannot read FILE: ".
 */
int profile_read(int fd, struct profile **ret);
