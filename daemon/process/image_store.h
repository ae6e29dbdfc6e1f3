/*
 * Finds the image that a mapping shows, so that each version of each file is opened once.
 *
 * A version is identified by its device, inode, inode generation and change time. Less would not
 * do: paths and inode numbers are reused, and anyone can forge a build id.
 *
 * A file that has not been opened is represented by a placeholder, an image with nothing but a
 * path. A placeholder is never pinned later, because its frames hold file offsets, and by then the
 * path may lead to another version, whose names would be wrong.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/process/event.h"

/* Up to this many unused files stay open, because short programs tend to run again. */
#define IMAGE_STORE_MAX_IDLE 256

/* Starts as zeros, apart from the first three fields, which are settings. */
struct image_store {
	/* Files are opened at their first sample. That suits a machine where most get none. */
	bool pins_lazily;
	uint64_t max_idle_time; /* how long an unused file stays open; 0 for no limit */
	/* Is called once for each ELF file that samples reach. May be NULL. */
	void (*recognise)(struct image *image);

	struct stored_image *images;
	struct image *own_vdso, *last_compat_vdso, *last_sigpage, *last_vectors;
	/* The time of the last mapping whose file was already deleted or out of reach. */
	uint64_t last_short_lived_file;
};

void image_store_deinit(struct image_store *store);

/*
 * Returns a new reference to the image of a mapping, or NULL for anonymous memory. The image is
 * pinned if the file can be opened, and if there are descriptors to spare for a file that may never
 * be sampled. Otherwise it is a placeholder.
 */
struct image *image_store_get(struct image_store *store, const struct process_event *mapping);

/* Like image_store_get(), but never opens a file: a file's image is always a placeholder. */
struct image *image_store_defer(struct image_store *store, const struct process_event *mapping);

/*
 * Opens the file of a mapping that a sample has reached. Sets *@pinned to a new reference, or to
 * NULL if the file is gone. Returns false if a later try may succeed.
 */
bool image_store_pin(struct image_store *store, const struct process_event *mapping,
		     struct image **pinned);

/* Closes idle files that are deleted, or beyond the limits. */
void image_store_trim(struct image_store *store);
