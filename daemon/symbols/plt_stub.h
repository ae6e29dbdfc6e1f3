/* One stub of a PLT, as the decoders of each architecture fill it in. */
#pragma once

#include <stddef.h>
#include <stdint.h>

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
