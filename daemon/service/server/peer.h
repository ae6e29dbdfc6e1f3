/* Asks the kernel who owns the other end of a TCP connection. See sock_diag(7). */
#pragma once

#include <stdbool.h>

#include "daemon/service/protocol.h"

/* Returns false unless a process in our network namespace has the other end of @connection open. */
bool peer_find(int connection, struct peer *peer);
