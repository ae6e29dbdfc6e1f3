/* Opens a path that a profile names. Whoever made the profile chose that path. */
#pragma once

#include <sys/stat.h>

/*
 * Opens a regular file for reading, unless the kernel makes up its content, as in /proc. Reading
 * such a file can block or have effects. Fails with -1 and sets errno.
 */
int plain_file_open(const char *path, struct stat *status);

/* Describes that @error by a text that goes on from the path, such as "does not exist". */
const char *plain_file_problem(int error);
