/* The HTTP server: its connections, their limits, and the table of routes. */
#pragma once

#include "daemon/service/server/request.h"

/*
 * Serves until the process ends, with a thread for each request. If @listener is -1, this only
 * checks the settings.
 */
int http_start(const struct http_server *server, int listener);
