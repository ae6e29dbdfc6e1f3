/* An HTTP request and its reply, as the routes see them. */
#pragma once

#include "daemon/base/dlopen.h"
#include "daemon/base/memory.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"

/* Names a function of libmicrohttpd, which only the server loads. */
#define MHD(function) LAZY("libmicrohttpd.so.12", MHD_##function)

/* What all requests share. It lasts as long as the process. */
struct http_server {
	const struct server_config *config;
	struct status *status;
};

struct request {
	const struct http_server *server;
	struct MHD_Connection *connection;
	int socket; /* only for finding out who the client is, and whether it has left */
};

/* The body is `text`, or `file` if that is NULL. The server frees the one or closes the other. */
struct reply {
	unsigned int code;
	const char *type;
	char *text;
	int file;
};

#define PPROF_TYPE "application/octet-stream"

/* Makes a reply of one line of plain text. A refusal gives the cause, and then the cure. */
struct reply reply_line(unsigned int code, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Returns NULL if the request has no such header. */
const char *request_header(const struct request *request, const char *name);

/* Returns the password of Basic authentication, to be freed; or NULL if there is none. */
char *request_password(const struct request *request);

/* The texts belong to the request. An argument without "=" has the value "". */
struct argument {
	const char *key, *value;
};

typedef ARRAY(struct argument) argument_list;

/* Returns the arguments of the query in order, as an array that the caller frees. */
argument_list request_arguments(const struct request *request);
