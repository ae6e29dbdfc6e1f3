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
	 * The address in a relocation without a symbol, or else 0. For IRELATIVE, that is the
	 * function which picks the target.
	 */
	uint64_t resolver;
};
