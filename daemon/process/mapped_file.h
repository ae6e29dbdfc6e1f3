/*
 * Opens exactly the file that a mapping shows, some time after it was mapped.
 *
 * By then the process and its mounts may be gone, and the path may name another file. So several
 * routes are tried, and the file that each leads to is checked. Paths are untrusted.
 */
#pragma once

#include "daemon/process/event.h"

/*
 * Returns a descriptor as user_file_hand_over() does. Fails with -ETIMEDOUT if a later try may
 * succeed, and otherwise with -ENOENT.
 */
int mapped_file_open(const struct process_event *mapping);

/* Whether the file was made or written after @mapping, and so does not hold what ran. */
bool mapped_file_is_newer(int fd, const struct process_event *mapping);

/* The roots of containers are kept open briefly. Closes those last seen before @time. */
void mapped_file_roots_expire(uint64_t time);
