/* The HTTP server: connections, their limits, and the routes. Each request has a thread. */
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/status.h"

struct http_server {
	const struct server_config *config;
	struct status *status;
	int folder;
};

struct request {
	const struct http_server *site;
	struct MHD_Connection *connection;
	int socket; /* only to see who the client is, and whether it has left */
};

/* Has a text, or else a file. The server frees the one and closes the other. */
struct reply {
	unsigned int code;
	const char *type;
	char *text;
	int file;
};

#define PPROF_TYPE "application/octet-stream"

/* Serves until the process ends. With a @listener of -1, only checks the settings. */
int http_start(const struct http_server *site, int listener);

/* One line of plain text. For a refusal: the cause, then the cure. */
struct reply reply_line(unsigned int code, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* NULL if the request has no such header. */
const char *request_header(const struct request *request, const char *name);

/* The password of Basic authentication, to be freed; NULL if there is none. */
char *request_password(const struct request *request);

/* Passes each of the query's arguments to @visit, in order. One without "=" has the value "". */
void request_for_each_argument(const struct request *request,
			       void (*visit)(void *context, const char *key, const char *value),
			       void *context);

/* The routes. */
struct reply health_reply(const struct request *request);
struct reply metrics_reply(const struct request *request);
struct reply scrape_reply(const struct request *request);
struct reply range_reply(const struct request *request);
struct reply page_reply(const struct request *request);
