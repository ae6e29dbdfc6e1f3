/*
 * Decides whether a local client may read the store. Profiles have mode 0640 and the owner and
 * group of the store's folder, so those who may are root, that owner, and the members of that group
 * if the folder lets them in. All but root must also be able to pass the folders above it.
 */
#pragma once

#include "daemon/service/server/peer.h"

/*
 * For a client that is not root. Returns NULL if it may read @folder, and
 * otherwise the cause and the cure, to be freed.
 *
 * Call it as root, in a process that ends afterwards: it takes on the client's identity.
 */
char *permission_check(int folder, struct peer peer);
