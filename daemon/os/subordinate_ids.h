/* Groups the user ids that belong to one user's containers: see subuid(5). */
#pragma once

#include <sys/types.h>

/*
 * Returns the id under which per-user limits count @user: the first id of its range in /etc/subuid,
 * or else @user itself. Otherwise the owner of a range would get each limit once for every id.
 *
 * The file is read once, so that what was counted under an id is also released under it.
 */
uid_t user_for_limits(uid_t user);
