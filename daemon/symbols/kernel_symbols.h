/* Gives a kernel address its name, and its place in a profile: see profile/kernel_mapping.h. */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/symbols/symbolize.h"

struct kernel_place {
	uint32_t mapping;
	uint64_t offset;
};

/* Returns the name, to be freed. Code without a symbol gets one that holds no address. */
char *kernel_symbol_find(struct profile *profile, const struct image *image, uint64_t address,
			 const struct symbolize_options *options, struct kernel_place *place);
