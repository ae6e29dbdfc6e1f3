#include "daemon/symbols/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "daemon/base/clock.h"

struct header {
	uint32_t kind, size;
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static bool socket_wait(int socket, short event, uint64_t deadline)
{
	uint64_t now = monotonic_now();

	if (now >= deadline) {
		errno = ETIMEDOUT;
		return false;
	}
	poll(&(struct pollfd){ .fd = socket, .events = event }, 1,
	     deadline == NO_DEADLINE ? -1 : (int)((deadline - now) / MILLISECOND) + 1);
	return true;
}

/* Moves all of @message's one buffer. Its control data goes with the first byte. */
static bool transfer(int socket, short direction, struct msghdr message, uint64_t deadline)
{
	struct iovec *rest = message.msg_iov;

	while (rest->iov_len) {
		if (!socket_wait(socket, direction, deadline))
			return false;

		ssize_t moved =
			direction == POLLOUT
				? sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL)
				: recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

		if (moved < 0 && errno == EAGAIN)
			continue;
		if (moved <= 0) {
			errno = EPIPE;
			return false;
		}
		*rest = (struct iovec){ (char *)rest->iov_base + moved, rest->iov_len - moved };
		message.msg_controllen = 0;
	}
	return true;
}

#define MESSAGE_OF(data, size)                                                                     \
	((struct msghdr){ .msg_iov = &(struct iovec){ (void *)(data), size }, .msg_iovlen = 1 })

bool channel_send(int socket, enum message_kind kind, struct span body, int fd, uint64_t deadline)
{
	struct header header = { kind, body.size };
	struct msghdr first = MESSAGE_OF(&header, sizeof(header));
	union control control = { .space = { 0 } };

	if (body.size > MAX_MESSAGE_SIZE) {
		errno = EMSGSIZE;
		return false;
	}
	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		first.msg_control = &control;
		first.msg_controllen = sizeof(control);
	}
	return transfer(socket, POLLOUT, first, deadline) &&
	       transfer(socket, POLLOUT, MESSAGE_OF(body.data, body.size), deadline);
}

bool channel_receive(int socket, enum message_kind *kind, struct bytes *body, int *fd,
		     uint64_t deadline)
{
	struct header header = { 0 };
	struct msghdr first = MESSAGE_OF(&header, sizeof(header));
	union control control = { .space = { 0 } };

	if (fd) {
		*fd = -1;
		first.msg_control = &control;
		first.msg_controllen = sizeof(control);
	}
	if (!transfer(socket, POLLIN, first, deadline))
		return false;
	if (fd && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	if (header.size > MAX_MESSAGE_SIZE) {
		errno = EMSGSIZE;
		return false;
	}
	*kind = header.kind;
	body->count = 0;
	array_extend(body, header.size + 1)[header.size] = '\0';
	body->count--;
	return transfer(socket, POLLIN, MESSAGE_OF(body->items, body->count), deadline);
}
