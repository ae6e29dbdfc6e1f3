/* Gives up root's privileges, in the child processes that parse untrusted input. */
#pragma once

#include <sys/types.h>

#define NOBODY 65534

/*
 * Changes to @user and @group if the process is root, and drops every capability for good. The
 * process then dies with its parent, and cannot dump core. Returns 0 or a negative errno.
 */
int privileges_drop(uid_t user, gid_t group);
