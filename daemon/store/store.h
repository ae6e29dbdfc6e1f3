/* The store as its daemon holds it: locked against other daemons, and open for new profiles. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/store/journal.h"

struct store {
	int folder;
	/* The lock has its own descriptor, so that a child can have the folder without the lock. */
	int lock;
	char *path; /* the folder's real path when it was opened */
};

#define STORE_CLOSED ((struct store){ -1, -1, NULL })

/* Creates the folder if need be, locks it, and removes half-written files from it. */
int store_open(struct store *store, const char *dir);
void store_close(struct store *store);

/* Tells whether @dir still leads to the folder that is open. */
bool store_is_at(const struct store *store, const char *dir);

/* Tells whether the folder was renamed or deleted. This does not wait for its file system. */
bool store_has_moved(const struct store *store);

/*
 * Call this when @dir no longer leads to @store. It creates @dir if that is missing, with the owner
 * and mode of the old folder. Returns a negative errno, without a message, unless @dir is writable.
 */
int store_prepare_replacement(const struct store *store, const char *dir);

/*
 * Writes @profile, which ended at @ended by journal_now(), and adds it to @journal. The profile's
 * date may be moved slightly later, to keep it apart from that of another. Once this returns 0, the
 * file survives a power cut. A negative errno comes without a message.
 */
int store_write(int folder, struct journal *journal, struct profile *profile, int64_t ended);
