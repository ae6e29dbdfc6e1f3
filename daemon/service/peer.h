/* Asks the kernel who owns the other end of a TCP connection. See sock_diag(7). */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct peer {
	uid_t user;	/* who created the socket */
	uint32_t inode; /* as in the link "socket:[INODE]" under /proc/PID/fd */
};

/*
 * Returns 0, or a negative errno without a message:
 *   -ENOENT      no process in our network namespace has the other end of @connection open
 *   -EOPNOTSUPP  the kernel cannot look up TCP sockets
 */
int peer_find(int connection, struct peer *peer);
