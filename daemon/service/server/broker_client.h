/*
 * The server's requests to the broker (see broker/broker_main.c). Any thread may make one.
 *
 * The broker opens the store's files, saves summaries and the position of push, and finds out
 * whether a client may read the store. So the server needs no rights to the store, and the store
 * can keep whatever owner and mode it has.
 */
#pragma once

#include "daemon/service/protocol.h"
#include "daemon/store/store_files.h"

/* Starts the broker for the store's @folder. Call it before giving up privileges. */
int broker_start(int folder);

/* Reads the store through the broker. */
extern const struct store_reader broker_reader;

/* As store_push_file_save(). Returns 0, or a negative errno without a message. */
int broker_save(const char *name, const char *text);

/* As store_summary_save(), with the content of the memfd @file, or with none if that is -1. */
int broker_save_summary(const char *name, int file);

/* Sets `*refusal` to the result of permission_check(). Returns 0 or a negative errno. */
int broker_check(struct peer peer, char **refusal);

/* Returns the broker's pid, or 0 if there is none. */
pid_t broker_pid(void);

/* Returns a descriptor that polls as readable once the broker has ended, or -1. */
int broker_fd(void);
