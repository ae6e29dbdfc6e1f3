/*
 * Finds what PLT stubs call. A stub jumps through a slot of the GOT, and the relocation of that
 * slot has the symbol. The order of stubs says nothing: it differs from linker to linker.
 */
#pragma once

#include "daemon/binary/elf_file.h"

struct plt_stub {
	size_t address_index;
	uint64_t start, size;
	uint64_t slot;
	char *name; /* owned; NULL if the relocation has no symbol */
	uint64_t
		resolver; /* then, for an IRELATIVE one, the function that picks the target; or 0 */
};

struct plt_stubs {
	struct plt_stub *items;
	size_t count, capacity;
};

/* Appends an entry for each of @addresses that lies in a stub, in no particular order. */
void plt_stubs_find(const struct elf_file *file, const uint64_t *addresses, size_t count,
		    struct plt_stubs *stubs);
