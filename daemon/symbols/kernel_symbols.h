/*
 * Adds the locations of kernel code to a profile.
 *
 * Kernel frames are named as they enter a profile. The name tells which module an address belongs
 * to, and the address itself must not be written: see profile/kernel_mapping.h.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/profile/profile.h"
#include "daemon/symbols/symbolize_options.h"

/* Adds a location for each of the @addresses in the kernel @image, and stores its id. */
void kernel_locations_add(struct profile *profile, struct image *image, const uint64_t *addresses,
			  size_t count, const struct symbolize_options *options,
			  uint32_t *locations);
