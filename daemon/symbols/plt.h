/*
 * Finds what PLT stubs call. A stub jumps through a slot of the GOT, and the relocation of that
 * slot names the symbol. The order of the stubs cannot be used, as it differs between linkers.
 */
#pragma once

#include "daemon/binary/elf_file.h"
#include "daemon/symbols/plt_stub.h"

struct plt_stubs {
	struct plt_stub *items;
	size_t count, capacity;
};

/* Sets the name or the resolver of each of @stubs, which need only their `slot`. Sorts them. */
void plt_slots_resolve(const struct elf_file *file, struct plt_stubs *stubs);

/* Appends an entry for each of @addresses that lies in a stub, in no particular order. */
void plt_stubs_find(const struct elf_file *file, const uint64_t *addresses, size_t count,
		    struct plt_stubs *stubs);
