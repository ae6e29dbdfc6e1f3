/*
 * The daemon's processes, and the messages that they exchange over channels (see os/channel.h).
 *
 * - collector/ is the main process, and runs as root. It samples, and forks the writers that name
 *   and store profiles. It reads its configuration with the code in settings/.
 * - server/ talks to the network: HTTP and push. It runs without privileges, and is this program
 *   executed again, so no stack bytes are in its memory.
 * - broker/ runs as root, and does for the server the few things that need root.
 *
 * The files beside this one are those that more than one of the processes use.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#define SERVER_COMMAND "serve-profiles"
#define BROKER_COMMAND "open-store"

int server_main(int argc, char **argv);
int broker_main(int argc, char **argv);

/*
 * Between the collector and the server go, in this order:
 *
 * 1. To the server, three messages: its struct server_config with the memfd of the status; the
 *    store's folder; and the listening socket, if there is one.
 * 2. From the server, one message. It is empty if the server is ready, and otherwise says why not.
 * 3. To the server, a byte whenever the store may have something to push. The end of the stream
 *    tells the server to stop.
 * 4. From the server, for each scrape, a message with a socket. That socket holds a struct
 *    scrape_request, and a writer answers on it with a memfd of the profile.
 */
struct scrape_request {
	uint64_t duration;    /* 0 asks for a copy of the open interval */
	uint64_t naming_time; /* the answer is due this long after the end; 0 for no limit */
};

#define MAX_SCRAPES 16
#define MAX_SCRAPE_SECONDS 600

/* The local end of a client's TCP connection. */
struct peer {
	uid_t user;	/* who created the socket */
	uint32_t inode; /* as in the link "socket:[INODE]" under /proc/PID/fd */
};

enum broker_operation {
	BROKER_OPEN,	     /* store_file_open() of `name` */
	BROKER_SAVE,	     /* store_push_file_save() of `name` and `text` */
	BROKER_SAVE_SUMMARY, /* store_summary_save() of `name`, with the bytes of `text` */
	BROKER_CHECK,	     /* permission_check() of `peer` */
};

/*
 * The server's first message to the broker carries the store's folder. Each later one is a request,
 * and carries a socket for its answer. The answer is an int, which is 0 or a negative errno, then
 * any text, and perhaps a descriptor.
 */
struct broker_request {
	enum broker_operation operation;
	struct peer peer;
	char name[NAME_MAX + 1];
	char text[];
};
