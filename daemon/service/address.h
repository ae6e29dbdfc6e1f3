/* The address that the server listens on. */
#pragma once

#include "daemon/service/config.h"

/* ADDRESS:PORT, with [] around IPv6 and nothing for all; PORT alone, on loopback; or "off". */
bool address_parse(const char *text, union address *address);
bool address_is_loopback(const union address *address);
char *address_format(const union address *address);

/* Whether the Host header @host names this machine, or one of the comma-separated @others. */
bool host_is_allowed(const char *host, const char *others);

/* A socket to take over from @replaced, which may be -1; or a negative errno after a message. */
int address_listen(const union address *address, int replaced);
