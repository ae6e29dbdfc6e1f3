/*
 * The collector's handle on the server process. protocol.h describes their messages.
 *
 * Nothing that the server waits for holds up capture. A server's settings never change: to change
 * them, the collector starts a new server and stops the old one.
 */
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/protocol.h"

/* Starts as zeros. */
struct server_process {
	pid_t pid; /* 0 while there is no server */
	int channel;
};

struct server_descriptors {
	int status;
	int folder;   /* -1 to have the server only check its settings */
	int listener; /* -1 if there is no HTTP, and for such a check */
};

/* Starts a server. Until it is ready, calls @while_waiting, if not NULL, at least every 50 ms. */
int server_start(struct server_process *server, const struct server_config *config,
		 struct server_descriptors fds, void (*while_waiting)(void *context),
		 void *context);

/* Tells the server that the store may have something to push. */
void server_wake(const struct server_process *server);

/* Returns the next scrape's socket, and sets @request. Returns -EPIPE if the server has failed. */
int server_take_scrape(const struct server_process *server, struct scrape_request *request);

/* Ends the server, which first gets @grace nanoseconds to push what is left. */
void server_stop(struct server_process *server, uint64_t grace);
