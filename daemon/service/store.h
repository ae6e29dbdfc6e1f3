/* The folder of profiles: one daemon at a time, whole files only, and limits of age and size. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/service/config.h"
#include "daemon/service/status.h"

struct store {
	int folder;
	int lock; /* apart from `folder`, so that children can have that without holding this */
};

#define STORE_CLOSED ((struct store){ -1, -1 })

/* Creates the folder if need be, and clears it of half-written files. Logs why not. */
int store_open(struct store *store, const char *dir);
void store_close(struct store *store);

/* Whether @dir still leads to the folder that is open. */
bool store_is_at(const struct store *store, const char *dir);

/* Once this returns 0, the file survives a power cut. A negative errno comes without a message. */
int store_write(const struct store *store, const struct profile *profile);

/* Deletes our own files beyond the limits, but never the newest. */
void store_prune(const struct store *store, const struct store_config *limits,
		 struct status *status);

/* Reads one file. @error is as pprof_read() leaves it, but -ENOENT comes without one. */
int store_read(int folder, const char *name, struct profile **result, char **error);
