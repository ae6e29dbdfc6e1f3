#include "daemon/service/address.h"

#include <netdb.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

char *address_format(const union address *address)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getnameinfo(&address->any, sizeof(*address), host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return string_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

bool address_make(const char *host, uint16_t port, union address *address)
{
	size_t length = strlen(host);
	bool is_ipv6 = length > 2 && host[0] == '[' && host[length - 1] == ']';
	const char *ipv4 = !*host ? "0.0.0.0" : !strcasecmp(host, "localhost") ? "127.0.0.1" : host;
	scoped_free char *name = allocated(is_ipv6 ? strndup(host + 1, length - 2) : strdup(ipv4));
	scoped_free char *service = string_format("%u", port);
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					  .ai_family = is_ipv6 ? AF_INET6 : AF_INET,
					  .ai_socktype = SOCK_STREAM };

	if (getaddrinfo(name, service, &hints, &found) != 0)
		return false;
	memset(address, 0, sizeof(*address));
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);

	/* getaddrinfo() would take "10.1.1" for 10.1.0.1, and "010.0.0.1" for 8.0.0.1. */
	scoped_free char *typed = string_format("%s:%s", name, service);
	scoped_free char *canonical = address_format(address);

	return is_ipv6 || !strcmp(typed, canonical);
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
	       address_make(host, port, address);
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
