/* The ranges of user ids that users have for their containers: see subuid(5). */
#pragma once

#include <sys/types.h>

/*
 * The id under which the limits for each user count @user: the first of its range in /etc/subuid,
 * or else @user itself. Otherwise the owner of a range could take a share for each of its ids.
 *
 * The file is read once, so that what was counted under an id is also released under it.
 */
uid_t user_for_limits(uid_t user);
