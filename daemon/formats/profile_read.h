/* Reads a profile in any format that unspool knows. A new input format is recognised here. */
#pragma once

#include "daemon/profile/profile.h"

/*
 * Reads pprof, gperftools' CPU profile or folded text, each gzipped or not. Leaves @fd open. The
 * message of a failure is worded to follow "cannot read FILE: ".
 */
int profile_read(int fd, struct profile **ret);
/* Does the same when the first @size bytes have been read from @fd already. */
int profile_read_rest(int fd, const uint8_t *start, size_t size, struct profile **ret);
