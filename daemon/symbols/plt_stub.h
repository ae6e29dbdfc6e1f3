/* One stub of a PLT, as the decoders of each architecture fill it in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct plt_stub {
	size_t address_index;
	uint64_t start, size;
	uint64_t slot;
	char *name; /* owned; NULL if the relocation has no symbol */
	/* The function that picks the target of an IRELATIVE relocation, or 0 for other kinds. */
	uint64_t resolver;
};
