/* Reads the kernel's one-line files, such as its settings in /proc/sys and /sys. */
#pragma once

#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

/* Returns up to 127 bytes of the first line, or "" if there is none. The caller frees it. */
static inline char *first_line_read(const char *path)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	char line[128];

	if (!file || !fgets(line, sizeof(line), file))
		line[0] = '\0';
	return allocated(strndup(line, strcspn(line, "\n")));
}

/* Returns the number in the file at @path, or @otherwise if the file cannot be read. */
static inline uint64_t sysctl_number(const char *path, uint64_t otherwise)
{
	scoped_free char *line = first_line_read(path);

	parse_number(line, 0, UINT64_MAX, &otherwise);
	return otherwise;
}
