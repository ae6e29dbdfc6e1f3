/*
 * Finds the image that a mapping shows, so that each version of each file is opened once.
 *
 * A version is a device, an inode, its generation and its change time. Paths and inode numbers are
 * reused, and anyone can forge a build id.
 *
 * A file that we have not opened is stood in for by an image with nothing but a path. That one is
 * never pinned later: frames hold offsets in it, and another version's names would be false.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/process/event.h"

/* Files that nothing refers to stay open, up to this many: short programs tend to run again. */
#define IMAGE_STORE_MAX_IDLE 256

/* Starts as zeros. */
struct image_store {
	struct stored_image *images;
	struct image *own_vdso, *last_compat_vdso, *last_sigpage, *last_vectors;
	uint64_t max_idle_time; /* for a file that nothing refers to; 0 for no limit */
	uint64_t last_fleeting; /* when a new mapping's file last proved deleted or out of reach */
};

void image_store_deinit(struct image_store *store);

/*
 * A new reference to the image of a mapping; NULL for anonymous memory. It is pinned if the file
 * could be opened, and there is room for files that may never be sampled.
 */
struct image *image_store_get(struct image_store *store, const struct process_event *mapping);

/* The same without opening a file: a stand-in, until a sample makes that worth the cost. */
struct image *image_store_put_off(struct image_store *store, const struct process_event *mapping);

/*
 * For a file's mapping that a sample has reached: sets *@pinned to a new reference, or to NULL if
 * the file is gone. False if a later try may do better.
 */
bool image_store_pin(struct image_store *store, const struct process_event *mapping,
		     struct image **pinned);

/* Closes idle files that are deleted, or beyond the limits. */
void image_store_trim(struct image_store *store);
