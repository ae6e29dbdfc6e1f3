/* Reads the kernel's numeric settings from /proc/sys and /sys. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

/* Returns the number in the file at @path, or @otherwise if the file cannot be read. */
static inline uint64_t sysctl_number(const char *path, uint64_t otherwise)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	char text[32];

	if (file && fgets(text, sizeof(text), file))
		parse_number(text, 0, UINT64_MAX, &otherwise);
	return otherwise;
}
