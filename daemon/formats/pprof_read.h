/*
 * Reads any producer's pprof. The bytes are untrusted: time and memory grow with their number.
 *
 * On failure these return a negative errno, and in @error a message, to be freed, that goes after
 * "cannot read FILE: ".
 */
#pragma once

#include "daemon/profile/profile.h"

/* Gzipped or not. Leaves @fd open. */
int pprof_read(int fd, struct profile **ret);

/* Not gzipped. */
int pprof_parse(const uint8_t *bytes, size_t size, struct profile **ret);
