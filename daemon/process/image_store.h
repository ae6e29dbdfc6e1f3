/*
 * Finds the image that a mapping shows, so that each version of each file is opened once.
 *
 * A version is a device, an inode, its generation and its change time. Paths and inode numbers are
 * reused, and anyone can forge a build id.
 */
#pragma once

#include "daemon/process/event.h"
#include "daemon/process/image.h"

/* Files that nothing refers to stay open, up to this many: short programs tend to run again. */
#define IMAGE_STORE_MAX_IDLE 256

/* Starts as zeros. */
struct image_store {
	struct stored_image *images;
	struct image *own_vdso, *last_compat_vdso;
};

void image_store_deinit(struct image_store *store);

/* A new reference to the image of a mapping, perhaps not yet pinned; NULL for anonymous memory. */
struct image *image_store_get(struct image_store *store, const struct process_event *mapping);

/* Tries to open @image's file, through the process if it lives, else through @parent's root. */
void image_pin_mapped(struct image *image, const struct process_event *mapping, pid_t parent);

/* Closes idle files that are deleted, or beyond the limit. */
void image_store_trim(struct image_store *store);
