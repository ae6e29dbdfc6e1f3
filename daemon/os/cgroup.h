/* Control groups of the unified hierarchy: from a path to a descriptor, and from an id to a path.
 */
#pragma once

#include <stdint.h>

#define ROOT_CGROUP_ID 1

/* @path is a folder, or a path as /proc/PID/cgroup shows it. Returns a descriptor, or logs why not.
 */
int cgroup_open(const char *path);

/* A descriptor of the hierarchy's mount; -1 if it is not mounted. */
int cgroup_root_open(void);

/* The path of cgroup @id, as /proc/PID/cgroup shows it, or "id:NUMBER" if it cannot be found. */
char *cgroup_path(int root, uint64_t id);
