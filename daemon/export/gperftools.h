/*
 * The CPU profile that gperftools' libprofiler writes, which is older than pprof's protocol buffer.
 * It holds only addresses and paths, so its names come from the files now at those paths.
 */
#pragma once

#include "daemon/profile/profile.h"

bool gperftools_recognise(const uint8_t *bytes, size_t size);

/* Fails as pprof_parse() does. */
int gperftools_parse(const uint8_t *bytes, size_t size, struct profile **ret, char **error);
