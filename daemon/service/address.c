#include "daemon/service/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/os/retry.h"

static bool host_parse(const char *host, uint16_t port, union address *address)
{
	size_t length = strlen(host);

	memset(address, 0, sizeof(*address));
	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		scoped_free char *inner = allocated(strndup(host + 1, length - 2));

		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return inet_pton(AF_INET6, inner, &address->v6.sin6_addr) == 1;
	}
	address->v4.sin_family = AF_INET;
	address->v4.sin_port = htons(port);
	return !*host || inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
				   &address->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');
	scoped_free char *host =
		allocated(colon ? strndup(text, colon - text) : strdup("localhost"));
	uint64_t port;

	if (!strcasecmp(text, "off")) {
		memset(address, 0, sizeof(*address));
		return true;
	}
	return parse_number(colon ? colon + 1 : text, 0, UINT16_MAX, &port) &&
	       host_parse(host, port, address);
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *address_format(const union address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return string_format(
			"[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			ntohs(address->v6.sin6_port));
	return string_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			     ntohs(address->v4.sin_port));
}

/* The port is not compared: a tunnel has its own, and a rebound name gets ours anyway. */
bool host_is_allowed(const char *host, const char *others)
{
	const char *colon = strrchr(host, ':');
	scoped_free char *name = allocated(strndup(
		host, colon && !strchr(colon, ']') ? (size_t)(colon - host) : strlen(host)));
	scoped_free char *list = allocated(strdup(others));
	char *rest = list, *other;
	union address address;

	while ((other = strtok_r(rest, ", \t", &rest))) {
		if (!strcasecmp(name, other))
			return true;
	}
	return host_parse(name, 0, &address) && address_is_loopback(&address);
}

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

int address_listen(const union address *address, int replaced)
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
