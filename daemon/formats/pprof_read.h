/*
 * Reads pprof from any producer. The bytes are untrusted, so time and memory are bounded by their
 * number and by fixed limits.
 *
 * The message of a failure is worded to follow "cannot read FILE: ".
 */
#pragma once

#include "daemon/profile/profile.h"

/* Reads a file that may be gzipped. Leaves @fd open. */
int pprof_read(int fd, struct profile **ret);

/* Parses bytes that are not gzipped. */
int pprof_parse(const uint8_t *bytes, size_t size, struct profile **ret);
