/* Asks the kernel who owns the other end of a TCP connection. See sock_diag(7). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct peer {
	uid_t user;	/* who created the socket */
	uint32_t inode; /* as in the link "socket:[INODE]" under /proc/PID/fd */
};

/* False unless a process in our network namespace has the other end of @connection open. */
bool peer_find(int connection, struct peer *peer);
