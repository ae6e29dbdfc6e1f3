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

/* The line "FIELD:\tVALUE..." of /proc/@tid/status, to be freed; NULL if there is none. */
char *task_status_line(pid_t tid, const char *field);

/* A number from /proc/@tid/status, such as "Tgid" or "PPid"; -1 if there is none. */
long procfs_status_number(pid_t tid, const char *field);

/* Whether all of the process's threads have exited. It may still be a zombie. */
bool process_has_ended(pid_t pid);

/* The task's real user, or @otherwise if it is gone. */
uid_t task_user(pid_t tid, uid_t otherwise);

/* 0 if the process is gone, or hidden from us. */
uint64_t process_resident_bytes(pid_t pid);

/* Whether the task is on a CPU, or waits for one. */
bool task_is_runnable(pid_t tid);

/* Takes off the " (deleted)" that the kernel appends to a path. */
void path_strip_deleted(char *path);

/* The inode of our pid namespace, or 0 for the initial one. */
uint32_t own_pid_namespace(void);

/* Gives us a /proc of our own pid namespace, privately, if the one that is mounted is another's. */
int procfs_ensure_own(void);
