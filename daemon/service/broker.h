/*
 * The broker does for the server the few things that need root: it opens the store's files, saves
 * the position of push, and finds out whether a client may read the store. So the server needs no
 * rights to the store, and the store can keep whatever owner and mode it has.
 *
 * The broker is this program executed afresh. The server starts it before giving up its privileges,
 * and each ends when the other does. It does not trust the server: it accepts only the names of
 * the store's own files, and only in the folder that it was given at the start.
 *
 * This is the server's side; broker_main.c is the other. Any thread may make a request.
 */
#pragma once

#include <limits.h>

#include "daemon/service/server/peer.h"

#define BROKER_COMMAND "open-store"
/* The start of the names that broker_save() accepts. */
#define PUSH_FILE_PREFIX ".push-"
#define MAX_PUSH_FILE_SIZE (1 << 20)

int broker_main(int argc, char **argv);

/* Until this is called, the next two functions use their @folder directly. */
int broker_start(int folder);

/*
 * Opens a profile, the journal or a file of push for reading, or the folder itself if @name is ".".
 * Follows no link, and opens only regular files. Returns -1 and sets errno on failure.
 */
int broker_open(int folder, const char *name);

/* Replaces a file of push by one that holds @text, atomically. Returns 0 or a negative errno. */
int broker_save(int folder, const char *name, const char *text);

/* Sets *@refusal as permission_check() returns it. Returns 0 or a negative errno. */
int broker_check(struct peer peer, char **refusal);

/* The broker's pid, and a descriptor that polls readable once it has ended; 0 and -1 for none. */
pid_t broker_pid(void);
int broker_fd(void);

/*
 * The first message to the broker brings the folder. Each later one is a request, and brings a
 * socket for its answer: an errno as an int, then any text, and perhaps a descriptor.
 */
struct broker_request {
	enum broker_operation {
		BROKER_OPEN,
		BROKER_SAVE,
		BROKER_CHECK
	} operation;
	struct peer peer;
	char name[NAME_MAX + 1];
	char text[];
};
