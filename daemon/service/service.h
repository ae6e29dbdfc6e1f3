/* The running service: its settings, and the store, server and collector that follow from them. */
#pragma once

#include "daemon/service/collector/collector.h"
#include "daemon/service/collector/server_process.h"

struct service {
	struct config *config;
	struct status *status;
	int status_fd, listener;
	struct store store;
	struct server server;
	struct collector collector;
	uint64_t next_chore;
	bool store_is_unusable; /* the last attempt to follow its path failed */
	bool needs_restart; /* the owner is to stop, with a failure, so that systemd starts us again
			     */
};

void service_init(struct service *service);

/* Writes the open interval, and lets the server push it. */
void service_deinit(struct service *service);

/* Starts, or changes over to, @config, which it takes. After a failure it runs on as it did. */
int service_configure(struct service *service, struct config *config);

/* Finds what only a server can: whether the libraries take its certificate and its URL. */
int service_check(struct service *service, const struct config *config);

/* Does what is due, and then waits for more work or for @fd. Returns whether that is readable. */
bool service_run(struct service *service, int fd);

/* Call it on SIGCHLD. */
void service_reap(struct service *service);
