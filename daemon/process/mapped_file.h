/*
 * Opens the very file that a mapping shows, after the fact.
 *
 * By then the process may be gone, its mounts too, and the path may name another file. So we try
 * several routes, and check what each leads to. Paths are untrusted.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "daemon/process/address_space.h"

#define MAX_KEPT_ROOTS 16

/* The root of a container or a chroot, kept a moment for the files of processes that have ended. */
struct kept_root {
	int folder;
	int mounts; /* its namespace, without which it would lose what is mounted below it */
	struct statx identity;
	uint64_t last_seen;
};

/* Starts as zeros. */
struct kept_roots {
	struct kept_root items[MAX_KEPT_ROOTS];
	size_t count;
};

/* Lets go of the roots that were last seen before @time. */
void kept_roots_expire(struct kept_roots *roots, uint64_t time);

/* A descriptor for reading, or -1. A process often shares its root with its parent. */
int mapped_file_open(struct kept_roots *roots, const struct process_event *mapping, pid_t parent);

/* Whether the file was made or written after @mapping, and so does not hold what ran. */
bool mapped_file_is_newer(int fd, const struct process_event *mapping);

/*
 * Whether task @tid has the image's code at @address, in a mapping that is `maybe_copy`. Programs
 * copy their text to get it onto huge pages, but a JIT may also take a closed library's place.
 */
bool mapping_holds_copy(const struct mapping *mapping, pid_t tid, uint64_t address);

/* Reads task @tid's memory. False unless all of it was there. */
bool process_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size);
