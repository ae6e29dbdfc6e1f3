/* For the children that meet untrusted bytes. */
#pragma once

#include <sys/types.h>

#define NOBODY 65534

/*
 * Becomes @user and @group if we are root, gives up every capability for good, and arranges to die
 * with the parent, without a core dump. Returns 0 or an errno.
 */
int privileges_drop(uid_t user, gid_t group);
