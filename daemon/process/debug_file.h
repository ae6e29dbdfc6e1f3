/* Finds a file's separate debug file, where GDB would look for it. */
#pragma once

#include <sys/stat.h>

#include "daemon/process/elf_file.h"

/*
 * Looks by build id and then by .gnu_debuglink, in the root of task @tid and then in ours. A
 * candidate must have the same build id or, if @file has none, the link's checksum.
 *
 * Whoever owns @file chose the id and the link, so we search with the rights of @owner.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct stat *owner, pid_t tid);
