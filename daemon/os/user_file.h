/*
 * Holds and reads users' files in such a way that their file systems cannot block unspool.
 *
 * A user can serve a file, through FUSE or an overlay on it. Then any read, page fault or close()
 * may never return. For such a file we hold only an O_PATH descriptor, and read a copy in memory
 * that the I/O helper makes.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/os/io_helper.h"

/*
 * For use in the I/O helper. Takes the open file @fd of task @tid, and returns a descriptor that is
 * safe to hold: either @fd itself or an O_PATH descriptor of the file.
 */
int user_file_hand_over(int fd, pid_t tid);

/* Works like fstat(), but uses only what the kernel has cached, and so cannot block. */
bool user_file_status(int fd, struct stat *status);

/* Tells whether a descriptor from user_file_hand_over() can be read directly. */
bool user_file_is_readable(int fd);

/*
 * Returns a new, readable descriptor for the content of the file that is held as @fd. Close it with
 * user_file_close(). The result is negative on failure, and -ETIMEDOUT if a later try may succeed.
 */
int user_file_contents(int fd, struct io_client client);

/* Does the same for the regular file at @path in @root, with the rights of @client and @group. */
int user_file_open_as(int root, const char *path, struct io_client client, gid_t group,
		      struct stat *status);

/*
 * Closes any descriptor, or ignores -1. A copy in memory then no longer counts against the limit.
 */
void user_file_close(int *fd);
