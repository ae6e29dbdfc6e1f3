/*
 * A process's executable mappings at one moment. They never overlap: a new one replaces what it
 * covers. The kernel reports no munmap, which does no harm, as no code runs where nothing is
 * mapped.
 *
 * It is a persistent tree. A fork, or a sample that waits to be unwound, shares it at no cost, and
 * a change copies only the path to its place.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/process/event.h"

/* Four times the kernel's default vm.max_map_count. Past it, new mappings are left out. */
#define ADDRESS_SPACE_MAX_MAPPINGS (1 << 18)

struct mapping {
	uint64_t start, end, file_offset;
	struct image *image; /* a reference; NULL for anonymous memory */

	/* What the first sample found out. Whoever shares the mapping may fill it in. */
	uint64_t bias;
	bool settled, has_module;

	bool maybe_copy; /* anonymous memory in the place of `image`, which may hold its code */

	/* To open the file later, if that failed or was put off. */
	struct file_id file;
	uint64_t generation, time;
};

/* NULL is the empty one. */
struct address_space;

struct address_space *address_space_share(struct address_space *space);
void address_space_release(struct address_space *space);

/* Takes the reference in @mapping. Where one without an image covers a file, it is `maybe_copy`. */
void address_space_map(struct address_space **space, struct mapping mapping);

/* The mapping that holds @address, or NULL. */
struct mapping *address_space_find(struct address_space *space, uint64_t address);
size_t address_space_count(const struct address_space *space);

/* Visits each mapping, but a shared one only once among the calls that have the same @round. */
void address_space_visit(struct address_space *space, uint32_t round,
			 void (*visit)(struct mapping *mapping, void *context), void *context);

/* The memory that all address spaces take together. */
size_t address_spaces_bytes(void);
