#include "daemon/service/server/http.h"

#include <microhttpd.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/service/server/access.h"
#include "daemon/service/server/metrics.h"
#include "daemon/service/server/range_routes.h"
#include "daemon/service/server/scrape.h"

/* Beyond MAX_CLIENTS a request gets 503. Beyond MAX_CONNECTIONS it is closed unread. */
#define MAX_CLIENTS 128
#define MAX_CONNECTIONS 512
#define MAX_REQUEST_SIZE (16 << 10)
#define REQUEST_TIME_LIMIT (5 * SECOND)
#define REPLY_TIME_LIMIT (120 * SECOND)
#define THREAD_STACK_SIZE (512 << 10)
#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static const struct route {
	const char *path;
	struct reply (*reply)(const struct request *request);
	enum audience audience;
} routes[] = {
	{ "/", flamegraph_reply, AUDIENCE_READERS },
	{ "/activity", activity_reply, AUDIENCE_READERS },
	{ "/debug/pprof/profile", scrape_reply, AUDIENCE_READERS },
	{ "/healthz", health_reply, AUDIENCE_ANYONE },
	{ "/metrics", metrics_reply, AUDIENCE_MONITORS },
	{ "/profile", range_reply, AUDIENCE_READERS },
};

/*
 * The open connections, each of which carries one request. libmicrohttpd's own timeout restarts
 * with every byte, so a slow client could hold a thread for ever. These deadlines are absolute.
 */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t not_empty;
	struct client {
		struct MHD_Connection *connection; /* NULL if the slot is free */
		int socket;
		uint64_t deadline;
		bool has_sent_request;
	} items[MAX_CONNECTIONS];
	_Atomic size_t count;
} clients = { .lock = PTHREAD_MUTEX_INITIALIZER, .not_empty = PTHREAD_COND_INITIALIZER };

/* The caller holds the lock. A @connection of NULL finds a free slot. */
static struct client *client_find(const struct MHD_Connection *connection)
{
	for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
		if (clients.items[i].connection == connection)
			return &clients.items[i];
	}
	return NULL;
}

static int socket_of(struct MHD_Connection *connection)
{
	return MHD(get_connection_info)(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* libmicrohttpd reports the end of a connection before it closes the socket. */
static void connection_note(void *server, struct MHD_Connection *connection, void **context,
			    enum MHD_ConnectionNotificationCode what)
{
	bool started = what == MHD_CONNECTION_NOTIFY_STARTED;

	(void)server;
	(void)context;
	pthread_mutex_lock(&clients.lock);

	struct client *client = client_find(started ? NULL : connection);

	if (client && started) {
		*client = (struct client){ connection, socket_of(connection),
					   monotonic_now() + REQUEST_TIME_LIMIT, false };
		clients.count++;
		pthread_cond_signal(&clients.not_empty);
	} else if (client) {
		client->connection = NULL;
		clients.count--;
	}
	pthread_mutex_unlock(&clients.lock);
}

static void deadline_set(const struct MHD_Connection *connection, uint64_t deadline)
{
	pthread_mutex_lock(&clients.lock);

	struct client *client = client_find(connection);

	if (client) {
		client->deadline = deadline;
		client->has_sent_request = true;
	}
	pthread_mutex_unlock(&clients.lock);
}

static void *deadlines_enforce(void *context)
{
	static const char too_slow[] =
		"HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
	const struct http_server *server = context;

	for (;; sleep(1)) {
		pthread_mutex_lock(&clients.lock);
		while (!clients.count)
			pthread_cond_wait(&clients.not_empty, &clients.lock);
		for (struct client *client = clients.items;
		     client < clients.items + MAX_CONNECTIONS; client++) {
			if (!client->connection || monotonic_now() < client->deadline)
				continue;
			if (!client->has_sent_request && !*server->config->http.key)
				send(client->socket, too_slow, strlen(too_slow),
				     MSG_DONTWAIT | MSG_NOSIGNAL);
			shutdown(client->socket, SHUT_RDWR);
			client->deadline = UINT64_MAX;
		}
		pthread_mutex_unlock(&clients.lock);
	}
	return NULL;
}

static const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (!strcmp(path, routes[i].path))
			return &routes[i];
	}
	return NULL;
}

static struct reply request_route(const struct request *request, const char *method,
				  const char *path)
{
	const struct route *route = route_find(path);
	enum audience audience = route ? route->audience : AUDIENCE_MONITORS;
	struct reply refusal;

	if (clients.count > MAX_CLIENTS && audience != AUDIENCE_ANYONE)
		return reply_line(503, "more than %d clients are connected; try again",
				  MAX_CLIENTS);
	if (access_is_refused(request, audience, &refusal))
		return refusal;
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply_line(405, "nothing here can be changed; use GET");
	if (request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
	    strcmp(request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0", "0") != 0)
		return reply_line(413, "the request has a body; send none");
	if (route)
		return route->reply(request);
	return reply_line(
		404,
		"there is no such page; try /, /profile, /activity, /debug/pprof/profile, /metrics or /healthz");
}

static struct MHD_Response *response_make(struct reply reply)
{
	struct stat status = { 0 };

	fstat(reply.file, &status);

	struct MHD_Response *response = allocated(
		reply.text ? MHD(create_response_from_buffer)(strlen(reply.text), reply.text,
							      MHD_RESPMEM_MUST_FREE)
			   : MHD(create_response_from_fd64)(status.st_size, reply.file));
	const char *const headers[][2] = {
		{ "Content-Type", reply.type },
		{ "Connection", "close" },
		{ "Cache-Control", "no-store" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "X-Frame-Options", "DENY" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
		{ "Cross-Origin-Opener-Policy", "same-origin" },
		{ "X-Go-Pprof", reply.code >= 400 ? "1" : NULL }, /* pprof then shows the text */
		{ "WWW-Authenticate", reply.code == 401 ? "Bearer realm=\"unspool\"" : NULL },
		{ "WWW-Authenticate", reply.code == 401 ? "Basic realm=\"unspool\"" : NULL },
		{ "Allow", reply.code == 405 ? "GET, HEAD" : NULL },
		{ "Retry-After", reply.code == 503 ? "5" : NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		if (headers[i][1])
			MHD(add_response_header)(response, headers[i][0], headers[i][1]);
	}
	return response;
}

/* NOLINTBEGIN(readability-non-const-parameter): the library gives the type. */
static enum MHD_Result request_handle(void *server, struct MHD_Connection *connection,
				      const char *path, const char *method, const char *version,
				      const char *body, size_t *body_size, void **context)
/* NOLINTEND(readability-non-const-parameter) */
{
	(void)version, (void)body, (void)body_size, (void)context;
	deadline_set(connection, UINT64_MAX);

	struct reply reply = request_route(
		&(struct request){ server, connection, socket_of(connection) }, method, path);
	struct MHD_Response *response = response_make(reply);
	enum MHD_Result queued = MHD(queue_response)(connection, reply.code, response);

	MHD(destroy_response)(response);
	deadline_set(connection, monotonic_now() + REPLY_TIME_LIMIT);
	return queued;
}

int http_start(const struct http_server *server, int listener)
{
	const struct http_config *config = &server->config->http;
	bool tls = *config->key;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_SIZE, NULL },
		{ MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connection_note, NULL },
		{ tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)config->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)config->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned int flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			     MHD_USE_ITC | (tls ? MHD_USE_TLS : 0) |
			     (listener < 0 ? MHD_USE_NO_LISTEN_SOCKET : 0);
	pthread_t thread;

	if (MHD(start_daemon)(flags, 0, NULL, NULL, request_handle, (void *)server,
			      MHD_OPTION_ARRAY, options,
			      listener < 0 ? MHD_OPTION_END : MHD_OPTION_LISTEN_SOCKET, listener,
			      MHD_OPTION_END) &&
	    pthread_create(&thread, NULL, deadlines_enforce, (void *)server) == 0)
		return 0;
	if (tls)
		return error_set(
			EINVAL,
			"cannot serve TLS with %s and %s; give a PEM certificate and its own key, without a passphrase",
			config->certificate_file, config->key_file);
	return error_set(errno,
			 "cannot start the HTTP server: %m; raise the limits on tasks and files");
}
