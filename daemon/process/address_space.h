/*
 * A process's executable mappings at one moment. They never overlap: a new one replaces what it
 * covers. The kernel reports no munmap, which does no harm, as no code runs where nothing is
 * mapped.
 *
 * A child shares its parent's until either changes.
 */
#pragma once

#include "daemon/process/event.h"
#include "daemon/process/image.h"

/* Four times the kernel's default vm.max_map_count. Past it, new mappings are left out. */
#define ADDRESS_SPACE_MAX_MAPPINGS (1 << 18)

struct mapping {
	uint64_t start, end, file_offset;
	struct image *image; /* a reference; NULL for anonymous memory */

	/* To open the file later, if that failed or was put off. */
	struct file_id file;
	uint64_t generation, time;
	bool pin_tried;

	bool maybe_copy; /* anonymous memory that took the place of `image`, and may hold its code
			  */
};

/* NULL is the empty one. */
struct address_space;

struct address_space *address_space_share(struct address_space *space);
void address_space_release(struct address_space *space);

/* Takes the reference in @mapping. Where one without an image covers a file, it is `maybe_copy`. */
void address_space_map(struct address_space **shared, struct mapping mapping);

/* How many mappings the next change would have to copy. */
size_t address_space_shared_count(const struct address_space *space);

/* Some mapping that overlaps [@start, @end), or NULL. */
struct mapping *address_space_find(const struct address_space *space, uint64_t start, uint64_t end);
