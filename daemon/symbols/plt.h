/*
 * Finds what PLT stubs call. A stub jumps through a slot of the GOT, and the relocation of that
 * slot names the symbol. The order of the stubs cannot be used, as it differs between linkers.
 */
#pragma once

#include "daemon/binary/elf_file.h"

struct plt_stub {
	size_t address_index;
	uint64_t start, size;
	uint64_t slot;
	char *name; /* owned; NULL if the relocation has no symbol */
	/*
	 * For an IRELATIVE relocation, this is the function that picks the target. Otherwise it is
	 * 0.
	 */
	uint64_t resolver;
};

struct plt_stubs {
	struct plt_stub *items;
	size_t count, capacity;
};

/* Appends an entry for each of @addresses that lies in a stub, in no particular order. */
void plt_stubs_find(const struct elf_file *file, const uint64_t *addresses, size_t count,
		    struct plt_stubs *stubs);
