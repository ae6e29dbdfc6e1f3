#include "daemon/service/collector/listener.h"

#include "daemon/base/error.h"
#include "daemon/base/memory.h"
#include "daemon/os/retry.h"

static int option_set(int fd, int option, int value)
{
	return setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value));
}

/* The old address may overlap the new one, as 127.0.0.1:7419 does 0.0.0.0:7419. */
static bool listen_beside(int fd, const union address *address, int replaced)
{
	option_set(replaced, SO_REUSEPORT, true);
	option_set(fd, SO_REUSEPORT, true);

	bool listens = !bind(fd, &address->any, sizeof(*address)) && !listen(fd, SOMAXCONN);

	option_set(replaced, SO_REUSEPORT, false);
	option_set(fd, SO_REUSEPORT, false);
	return listens;
}

static bool listen_alone(int fd, const union address *address)
{
	return !retry_while_busy(EADDRINUSE, bind(fd, &address->any, sizeof(*address))) &&
	       !listen(fd, SOMAXCONN);
}

int listener_open(const union address *address, int replaced)
{
	scoped_free char *text = address_format(address);
	scoped_fd fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || option_set(fd, SO_REUSEADDR, true) < 0 ||
	    !(replaced < 0 ? listen_alone(fd, address) : listen_beside(fd, address, replaced)))
		return error_set(
			errno,
			"cannot listen on %s: %m; choose another address with --listen, or `--listen off`",
			text);
	return take_fd(fd);
}
