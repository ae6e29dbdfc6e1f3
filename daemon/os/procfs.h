/* Reads facts about processes from /proc. A process can vanish at any time, which is no error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/base/memory.h"

struct pid_list {
	pid_t *items;
	size_t count, capacity;
};

/* Appends the ids in @text. Commas or white space, as pidof and pgrep print, separate them. */
bool pid_list_parse(const char *text, struct pid_list *ids);

/* Appends the ids in @folder: /proc, or a process's task folder. */
void procfs_list(const char *folder, struct pid_list *ids);

/* Appends every process, except this one, that descends from one in @pids. */
void procfs_add_descendants(struct pid_list *pids);

/* Returns the line "FIELD:\tVALUE..." of /proc/@tid/status, to be freed; or NULL. */
char *task_status_line(pid_t tid, const char *field);

/* Returns a number from /proc/@tid/status, such as "Tgid" or "PPid"; or -1 if there is none. */
long procfs_status_number(pid_t tid, const char *field);

/* Tells whether all of the process's threads have exited. It may still be a zombie. */
bool process_has_ended(pid_t pid);

/* Returns the task's real user, or @otherwise if the task is gone. */
uid_t task_user(pid_t tid, uid_t otherwise);

/* Returns 0 if the process is gone, or if hidepid hides it. */
uint64_t process_resident_bytes(pid_t pid);

/* Tells whether the task is on a CPU, or waits for one. */
bool task_is_runnable(pid_t tid);

/* Removes the " (deleted)" that the kernel appends to a path. */
void path_strip_deleted(char *path);

/* Returns the inode of this process's pid namespace, or 0 for the initial one. */
uint32_t own_pid_namespace(void);

/* If /proc shows another pid namespace, mounts the right one in a private mount namespace. */
int procfs_ensure_own(void);
