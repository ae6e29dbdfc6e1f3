/* Sets the owner and the permissions of the files that unspool writes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Finds the user who ran unspool through sudo. Returns false if sudo was not used. */
bool sudo_caller(uid_t *user, gid_t *group);

/* Makes sudo's caller, if there is one, the owner of the new file @fd. */
void file_give_to_caller(int fd);

/*
 * Gives the new file @fd, whose mode is 0600, the owner, group, mode and access control list of
 * @earlier, which may be an O_PATH descriptor. At no step can anyone read @fd who cannot read
 * @earlier. If @is_private is set, or the group cannot be kept, only the owner's part of the mode
 * is copied. Returns a negative errno if the owner cannot be kept.
 */
int file_access_copy(int fd, int earlier, bool is_private);
