#include "daemon/service/server/peer.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/service/address.h"

/*
 * This index is the same in every network namespace. It lets a lookup find sockets bound to "lo".
 */
#define LOOPBACK_IFINDEX 1

/* Columns of /proc/net/tcp: see Documentation/networking/proc_net_tcp.rst in Linux. */
enum {
	USER_COLUMN = 7,
	INODE_COLUMN = 9
};

static void endpoint_write(const union address *address, __be32 host[4], __be16 *port)
{
	if (address->any.sa_family == AF_INET6) {
		memcpy(host, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
		*port = address->v6.sin6_port;
	} else {
		host[0] = address->v4.sin_addr.s_addr;
		*port = address->v4.sin_port;
	}
}

/*
 * Looks up the socket that is bound to @from and connected to @to. The kernel files a connection
 * between IPv4-mapped addresses under IPv4, so the family of that socket need not be ours.
 */
static int socket_find(const union address *from, const union address *to, struct peer *peer)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = NLM_F_REQUEST },
		{ .sdiag_family = from->any.sa_family,
		  .sdiag_protocol = IPPROTO_TCP,
		  .id = { .idiag_if = LOOPBACK_IFINDEX,
			  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_msg socket;
			struct nlmsgerr failure;
		};
	} answer = { 0 };
	scoped_fd fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	endpoint_write(from, request.body.id.idiag_src, &request.body.id.idiag_sport);
	endpoint_write(to, request.body.id.idiag_dst, &request.body.id.idiag_dport);
	/*
	 * The kernel queues its answer before send() returns. Another sender would need
	 * CAP_NET_ADMIN. The attributes that follow the answer are cut off.
	 */
	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0 ||
	    recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) < 0)
		return -errno;
	if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return answer.failure.error < 0 ? answer.failure.error : -EBADMSG;
	/*
	 * If no connection matches, the kernel gives the socket that listens on the same port, if
	 * any. A client elsewhere could thus pass for the owner of sshd by sending from port 22.
	 */
	if (!answer.socket.id.idiag_dport)
		return -ENOENT;
	*peer = (struct peer){ answer.socket.idiag_uid, answer.socket.idiag_inode };
	return 0;
}

/* Formats @address as /proc/net/tcp or tcp6 does. A true IPv6 address has only the second form. */
static char *endpoint_format(const union address *address, bool as_ipv6)
{
	struct in6_addr host = { .s6_addr32[2] = htonl(0xffff) };
	__be32 *words = host.s6_addr32;
	__be16 port;

	endpoint_write(address, address->any.sa_family == AF_INET6 ? words : words + 3, &port);
	if (as_ipv6 || !IN6_IS_ADDR_V4MAPPED(&host))
		return string_format("%08X%08X%08X%08X:%04X", words[0], words[1], words[2],
				     words[3], ntohs(port));
	return string_format("%08X:%04X", words[3], ntohs(port));
}

/*
 * Does the same lookup in one of /proc's tables, which list every socket and so are slow to read.
 */
static int socket_find_in_table(const union address *from, const union address *to, bool is_ipv6,
				struct peer *peer)
{
	scoped(file_drop) FILE *table =
		fopen(is_ipv6 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp", "re");
	scoped_free char *local = endpoint_format(from, is_ipv6),
			 *remote = endpoint_format(to, is_ipv6);
	scoped_free char *wanted = string_format(": %s %s ", local, remote), *line = NULL;
	size_t capacity;

	while (table && getline(&line, &capacity, table) > 0) {
		char *rest = strstr(line, wanted) ? line : NULL;
		const char *columns[INODE_COLUMN + 1] = { 0 };

		for (size_t i = 0; rest && i <= INODE_COLUMN; i++)
			columns[i] = strtok_r(rest, " ", &rest);
		if (columns[INODE_COLUMN]) {
			*peer = (struct peer){ strtoul(columns[USER_COLUMN], NULL, 10),
					       strtoul(columns[INODE_COLUMN], NULL, 10) };
			return 0;
		}
	}
	return -ENOENT;
}

bool peer_find(int connection, struct peer *peer)
{
	union address ours = { 0 }, theirs = { 0 };
	struct peer found = { 0 };

	if (getsockname(connection, &ours.any, &(socklen_t){ sizeof(ours) }) < 0 ||
	    getpeername(connection, &theirs.any, &(socklen_t){ sizeof(theirs) }) < 0)
		return false;

	int r = socket_find(&theirs, &ours, &found);

	/*
	 * tcp_diag is optional, and often a module that cannot be loaded, as after an upgrade of
	 * the kernel. Without it the kernel also says ENOENT, but then it cannot find our own end
	 * either.
	 */
	if (r < 0 && socket_find(&ours, &theirs, &(struct peer){ 0 }) < 0) {
		r = socket_find_in_table(&theirs, &ours, false, &found);
		if (r < 0)
			r = socket_find_in_table(&theirs, &ours, true, &found);
	}
	/* A socket that was closed, or is in TIME_WAIT, has no inode and reads as root's. */
	if (r < 0 || !found.inode)
		return false;
	*peer = found;
	return true;
}
