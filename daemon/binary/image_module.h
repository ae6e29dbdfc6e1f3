/* Shows a loaded image to the unwinder: finds its tables, and answers what is asked later. */
#pragma once

#include "daemon/binary/image.h"

void image_module_init(struct image *image);

/* An image of instructions alone, with no ELF file around them. Its addresses start at 0. */
struct image *image_from_code(const char *name, const struct arch *arch, const void *bytes,
			      size_t size);
