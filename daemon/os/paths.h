/* Opening paths that other users control: they may name a FIFO, a device, or a way out of a root.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* An O_PATH descriptor of the root folder of task @tid, or of ours if it is 0. -1 on failure. */
int root_open(pid_t tid);

/* An O_PATH descriptor of @path, with symbolic links and ".." confined to @root. -1 on failure. */
int path_resolve_in_root(int root, const char *path);

/*
 * Opens for reading what the O_PATH descriptor @location stands for, but only a regular file:
 * opening anything else can block or have effects. Closes @location, which may be -1.
 */
int regular_file_open(int location, struct stat *status);

/* What file_identity_assume() has replaced, or the kernel resets along with it. */
struct file_identity {
	uid_t user;
	gid_t group, *groups;
	int group_count, dumpable, death_signal;
};

/* Until it is restored, this thread opens and creates files as @user and @group would. */
struct file_identity file_identity_assume(uid_t user, gid_t group);
void file_identity_restore(struct file_identity *own);

/* Opens a regular file below @root, with the rights of @user and @group rather than ours. */
int regular_file_open_as(int root, const char *path, uid_t user, gid_t group, struct stat *status);

/* Every file with a sample stays open until it is named, which may take more than the soft limit.
 */
void open_file_limit_raise(void);

/* The path that our descriptor @fd has now; NULL if it has none. */
char *descriptor_path(int fd);
