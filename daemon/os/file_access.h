/* Who owns a file that we write, and who may read it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Who ran us through sudo. False if nobody did. */
bool sudo_caller(uid_t *user, gid_t *group);

/* Gives the new file @fd to that caller, if there is one. */
void file_give_to_caller(int fd);

/*
 * Gives the new file @fd, whose mode is 0600, the owner, group, mode and access control list of
 * @earlier, which may be an O_PATH descriptor. At no step can anyone read @fd who cannot read
 * @earlier. If @is_private, or the group cannot be kept, it gets only the owner's part of the mode.
 * Returns a negative errno if the owner cannot be kept.
 */
int file_access_copy(int fd, int earlier, bool is_private);
