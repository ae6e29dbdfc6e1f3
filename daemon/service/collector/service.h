/* The running daemon: its config, and the store, server and collector that follow from it. */
#pragma once

#include "daemon/service/collector/collector.h"
#include "daemon/service/collector/server_process.h"

struct service {
	struct config *config;
	struct status *status;
	int status_fd, listener;
	struct store store;
	struct server_process server;
	struct collector collector;
	uint64_t next_housekeeping; /* CLOCK_MONOTONIC */
	bool store_is_unusable;	    /* the last attempt to open the folder at its path failed */
	bool needs_restart; /* the daemon is to exit with a failure, so that systemd restarts it */
};

void service_init(struct service *service);

/* Writes the open interval, and lets the server push it. */
void service_deinit(struct service *service);

/*
 * Starts the service with @config, or changes over to it, and takes ownership of it. After a
 * failure the service runs on unchanged.
 */
int service_configure(struct service *service, struct config *config);

/* Makes the checks that need a server: whether the libraries accept the certificate and the URL. */
int service_check(struct service *service, const struct config *config);

/* Does what is due, and then waits for more work or for @fd. Returns whether @fd is readable. */
bool service_run(struct service *service, int fd);

/* Reaps the children that have ended. Call this on SIGCHLD. */
void service_reap(struct service *service);
