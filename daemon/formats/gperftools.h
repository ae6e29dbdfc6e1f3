/*
 * The CPU profile that gperftools' libprofiler writes, which is older than pprof's protocol buffer.
 * It holds only addresses and paths, so its names come from the files now at those paths,
 * unless those can be shown to have changed.
 */
#pragma once

#include "daemon/profile/profile.h"

bool gperftools_recognise(const uint8_t *bytes, size_t size);

/* @written is the time of the profile's file, or 0 if there is none. Fails as pprof_parse() does.
 */
int gperftools_parse(const uint8_t *bytes, size_t size, uint64_t written, struct profile **ret);
