#include "daemon/service/peer.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/service/config.h"

/* The same in every network namespace. With it, a lookup also finds a socket bound to "lo". */
#define LOOPBACK_IFINDEX 1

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
static int socket_find(const union address *from, const union address *to,
		       struct inet_diag_msg *found)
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
		return errno == EPROTONOSUPPORT ? -EOPNOTSUPP : -errno;
	if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return answer.failure.error ?: -EBADMSG;
	*found = answer.socket;
	return 0;
}

int peer_find(int connection, struct peer *peer)
{
	union address ours = { 0 }, theirs = { 0 };
	struct inet_diag_msg found = { 0 };

	if (getsockname(connection, &ours.any, &(socklen_t){ sizeof(ours) }) < 0 ||
	    getpeername(connection, &theirs.any, &(socklen_t){ sizeof(theirs) }) < 0)
		return -ENOENT;

	int r = socket_find(&theirs, &ours, &found);

	/* A kernel without tcp_diag also says ENOENT, but then it cannot find our own end either.
	 */
	if (r == -ENOENT && socket_find(&ours, &theirs, &found) == -ENOENT)
		return -EOPNOTSUPP;
	if (r < 0)
		return r;
	/*
	 * Two kinds of answer would pass for root. If no connection matches, the kernel gives the
	 * socket that listens on the client's port number, such as sshd's; that one has no remote
	 * port. A socket that was closed, or is in TIME_WAIT, has no inode and reads as user 0.
	 */
	if (!found.id.idiag_dport || !found.idiag_inode)
		return -ENOENT;
	*peer = (struct peer){ found.idiag_uid, found.idiag_inode };
	return 0;
}
