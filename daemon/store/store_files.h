/*
 * Lists, reads and writes single files of the store.
 *
 * The store is a flat folder that holds profiles (see store_name.h), their summaries, the journal,
 * and the files in which push keeps its position. Its owner need not be root, and may put anything
 * under those names.
 */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/store/store_name.h"

#define JOURNAL_FILE ".journal"
#define PUSH_FILE_PREFIX ".push-"
#define SUMMARY_FILE_PREFIX ".summary-"
#define MAX_SUMMARY_SIZE (32 << 20)

/*
 * Opens one of the store's files for reading, or the folder itself if @name is ".". Follows no
 * link, and opens only regular files. Returns a descriptor or a negative errno, which is -EPERM for
 * a name that is not one of the store's.
 */
int store_file_open(int folder, const char *name);

/* A process that has no rights to the folder supplies an `open` that asks another process. */
struct store_reader {
	int folder;
	int (*open)(int folder, const char *name); /* behaves as store_file_open() */
};

static inline struct store_reader store_reader_direct(int folder)
{
	return (struct store_reader){ folder, store_file_open };
}

/* Starts as zeros. */
struct store_files {
	struct store_file *items;
	size_t count, capacity;
};

/*
 * Appends the store's profiles to @files, oldest first. A daemon may delete any of them before it
 * is read. Returns 0, or a negative errno without a message.
 */
int store_files_list(struct store_reader reader, struct store_files *files);

/* Starts as zeros. */
struct store_listing {
	struct store_files files;
	struct intern summaries; /* their names */
};

/* As store_files_list(), but also lists the summaries. */
int store_list(struct store_reader reader, struct store_listing *found);
void store_listing_deinit(struct store_listing *listing);

static inline bool store_listing_has(const struct store_listing *listing, const char *summary)
{
	return intern_find(&listing->summaries, summary, strlen(summary) + 1, &(uint32_t){ 0 });
}

/* As pprof_read(), but an empty file is an error: the daemon writes none, and a crash can. */
int store_profile_read(int fd, struct profile **result);

/* Opens and reads the profile @name. Returns -ENOENT if it has been deleted. */
int store_read(struct store_reader reader, const char *name, struct profile **result);

/* As output_file_write(), for a file that has the folder's owner and group, and mode 0640. */
int store_file_write(int folder, const char *name, int (*write)(const void *content, int fd),
		     const void *content);

/* Atomically replaces a file whose name starts with PUSH_FILE_PREFIX. Other names give -EPERM. */
int store_push_file_save(int folder, const char *name, const char *text);

/* Does the same for a summary, which is deleted if @size is 0. */
int store_summary_save(int folder, const char *name, const void *content, size_t size);
