/*
 * Holds and reads users' files so that their file systems cannot make us wait.
 *
 * A user can serve a file, through FUSE or an overlay on it. Then any read, page fault or close()
 * may never return. Of such a file we hold only an O_PATH descriptor, and read a copy in memory.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/os/io_helper.h"

/* For use in an errand. Takes the open file @fd, and returns what is safe to hold of it. */
int user_file_hand_over(int fd, pid_t tid);

/* As fstat(), from what the kernel already knows. */
bool user_file_status(int fd, struct stat *status);

/* Whether the descriptor that is held can itself be read. */
bool user_file_is_readable(int fd);

/*
 * A new descriptor of the bytes of the file that is held as @fd, for user_file_close(). -ETIMEDOUT
 * if a later try may get it.
 */
int user_file_contents(int fd, struct io_client client);

/* The same for the regular file at @path in @root, if @client's user and @group may read it. */
int user_file_open_as(int root, const char *path, struct io_client client, gid_t group,
		      struct stat *status);

/* Takes any descriptor, or -1. */
void user_file_close(int *fd);
