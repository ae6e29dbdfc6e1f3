/* The folder of profiles: one daemon at a time, and whole files only. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/store/journal.h"

struct store {
	int folder;
	int lock;   /* apart from `folder`, so that children can have that without holding this */
	char *path; /* where the kernel had the folder when it was opened */
};

#define STORE_CLOSED ((struct store){ -1, -1, NULL })

/* Creates the folder if need be, and clears it of half-written files. */
int store_open(struct store *store, const char *dir);
void store_close(struct store *store);

/* Whether @dir still leads to the folder that is open. */
bool store_is_at(const struct store *store, const char *dir);

/* Whether the folder was renamed or deleted. This does not wait for its file system. */
bool store_has_moved(const struct store *store);

/*
 * For when @dir no longer leads to @store: creates @dir if it is missing, with the owner and mode
 * of the old folder. Returns a negative errno, without a message, unless we can write there.
 */
int store_prepare_replacement(const struct store *store, const char *dir);

/* As output_file_write(), for a file that has the folder's owner and group, and mode 0640. */
int store_file_write(int folder, const char *name, int (*write)(const void *content, int fd),
		     const void *content);

/*
 * Writes @profile, which ended at @ended by journal_now(), and enters it in @journal. It may put
 * off the profile's date by a moment, to set it apart from another's. Once this returns 0, the file
 * survives a power cut. A negative errno comes without a message.
 */
int store_write(int folder, struct journal *journal, struct profile *profile, int64_t ended);

/* As pprof_read(), but an empty file is an error: the daemon writes none, and a crash can. */
int store_profile_read(int fd, struct profile **result);

/* Opens one file through the broker, and reads it so. -ENOENT comes without an @error. */
int store_read(int folder, const char *name, struct profile **result);
