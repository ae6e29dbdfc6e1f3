/* What /proc says of processes. Any of them can vanish at any moment, which is no error. */
#pragma once

#include <stdbool.h>

#include "daemon/base/memory.h"
#include "daemon/process/event.h"

struct pid_list {
	pid_t *items;
	size_t count, capacity;
};

/* Appends ids between commas, or the spaces and newlines that pidof and pgrep print. */
bool pid_list_parse(const char *text, struct pid_list *ids);

/* Appends the ids in @folder: /proc, or a process's task folder. */
void procfs_list(const char *folder, struct pid_list *ids);

/* Appends every process, except ourselves, that descends from one in @pids. */
void procfs_add_descendants(struct pid_list *pids);

/* A number from /proc/@tid/status, such as "Tgid" or "PPid"; -1 if there is none. */
long procfs_status_number(pid_t tid, const char *field);

/* Whether all of the process's threads have exited. It may still be a zombie. */
bool process_has_ended(pid_t pid);

/* Reports each executable mapping. Returns false if the process has none. */
bool procfs_read_mappings(pid_t pid,
			  void (*report)(void *context, const struct process_event *mapping),
			  void *context);

/* The name of a mapping's link in /proc/TID/map_files. */
char *procfs_mapping_link(const struct process_event *mapping);

/* Takes off the " (deleted)" that the kernel appends to a path. */
void path_strip_deleted(char *path);

/* The inode of our pid namespace, or 0 for the initial one. */
uint32_t own_pid_namespace(void);

/* Gives us a /proc of our own pid namespace, privately, if the one that is mounted is another's. */
int procfs_ensure_own(void);
