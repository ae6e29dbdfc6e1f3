/*
 * Decides whether a local client may read the store. Profiles have mode 0640 and the owner and
 * group of the store's folder, so those who may are root, that owner, and the members of that group
 * if the folder lets them in. All but root must also be able to pass the folders above it.
 */
#pragma once

#include "daemon/service/protocol.h"

/*
 * Checks a client other than root. Returns NULL if the client may read @folder. Otherwise returns a
 * message with the cause and the cure, which the caller frees.
 *
 * Call it as root, in a process that ends afterwards: it takes on the client's identity.
 */
char *permission_check(int folder, struct peer peer);
