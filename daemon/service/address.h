/* IP addresses with their ports, as the settings and the Host header write them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* The family is AF_UNSPEC if there is no address. Unused bytes are zero. */
union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/*
 * @host is an IPv4 address, an IPv6 address in brackets, "localhost", or empty for every IPv4
 * interface. No name is looked up.
 */
bool address_make(const char *host, uint16_t port, union address *address);

/* Parses "HOST:PORT", a port alone, which is on loopback, or "off". */
bool address_parse(const char *text, union address *address);

bool address_is_loopback(const union address *address);

/* Returns "HOST:PORT", which the caller frees. */
char *address_format(const union address *address);
