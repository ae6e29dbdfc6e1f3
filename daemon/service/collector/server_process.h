/*
 * The server is the child that talks to the network: HTTP and push. It is this program executed
 * afresh, so no stack bytes are in its memory; it never runs as root, and has no capabilities;
 * and nothing that it waits for holds up capture. Its settings never change: it is replaced.
 *
 * This is our side of it; server_main.c is the other. Over their channel go, in order:
 *   to it:   its config, with the status's memfd; the store's folder; the listening socket, if any
 *   from it: whether it is ready
 *   to it:   a byte whenever the store may have something to push, and the channel's end to stop
 *   from it: for each scrape, a socket that holds its length, and on which the profile is to come
 */
#pragma once

#include "daemon/service/collector/collector.h"

#define SERVER_COMMAND "serve-profiles"

int server_main(int argc, char **argv);

/* Starts as zeros. */
struct server {
	pid_t pid; /* 0 while there is none */
	int channel;
};

struct server_descriptors {
	int status;
	int folder,
		listener; /* both -1 to have it only check its settings; the second for no HTTP */
};

/* Calls @meanwhile, if not NULL, at least every 50 ms until it is ready. */
int server_start(struct server *server, const struct server_config *config,
		 struct server_descriptors fds, void (*meanwhile)(void *context), void *context);

void server_wake(const struct server *server);

/* The next scrape's socket and order. -EPIPE if the server is gone or out of step. */
int server_take_scrape(const struct server *server, struct scrape_order *order);

/* Gives it @grace nanoseconds to push what is left. */
void server_stop(struct server *server, uint64_t grace);
