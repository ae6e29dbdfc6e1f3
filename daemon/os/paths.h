/*
 * Opens paths that other users control. Such a path may name a FIFO or a device, or lead out of a
 * container's root folder.
 *
 * Like open(), the functions that return a descriptor fail with -1 and set errno. A negative errno
 * would be unsafe here: results are passed on to openat() unchecked, a FUSE server chooses the
 * errno, and -ENETDOWN equals AT_FDCWD.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

/* Returns an O_PATH descriptor of the root folder of task @tid, or of this process if @tid is 0. */
int root_open(pid_t tid);

/* Returns an O_PATH descriptor of @path. Symbolic links and ".." cannot lead out of @root. */
int path_resolve_in_root(int root, const char *path);

/*
 * Opens for reading the file that the O_PATH descriptor @location refers to, but only if it is a
 * regular file: opening anything else can block or have effects. Closes @location, which may be -1.
 */
int regular_file_open(int location, struct stat *status);

/* The state that file_identity_assume() replaces, or that the kernel resets as a side effect. */
struct file_identity {
	uid_t user;
	gid_t group, *groups;
	int group_count, dumpable, death_signal;
};

/* Until the result is restored, this thread opens and creates files as @user and @group would. */
struct file_identity file_identity_assume(uid_t user, gid_t group);
void file_identity_restore(struct file_identity *own);

/* Opens a regular file below @root, with the rights of @user and @group. */
int regular_file_open_as(int root, const char *path, uid_t user, gid_t group, struct stat *status);

/*
 * Raises the soft limit on descriptors to the hard one. Every file with a sample stays open until
 * its frames are named, and there may be more such files than the soft limit allows.
 */
void open_file_limit_raise(void);

/* Returns the path that the file open as @fd has now, to be freed; or NULL if it has none. */
char *descriptor_path(int fd);
