/*
 * Reads the CPU profile that gperftools' libprofiler writes, which is older than pprof's protocol
 * buffer. It holds only addresses and paths, so the locations of the result have no names.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * The format has no build ids. It identifies a file by its device and inode, so the build id of a
 * mapping is this prefix and then those two numbers, in decimal, with a space between them.
 */
#define GPERFTOOLS_FILE_ID "gperftools inode "

bool gperftools_recognise(const uint8_t *bytes, size_t size);

/* The address of a caller is that of the last byte of its call. */
int gperftools_parse(const uint8_t *bytes, size_t size, struct profile **ret);
