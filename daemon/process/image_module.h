/* Shows a loaded image to the unwinder: finds its tables, and answers what is asked later. */
#pragma once

#include "daemon/process/image.h"

void image_module_init(struct image *image);
