/* Finds a file's separate debug file, and the files that its DWARF refers to, where GDB would. */
#pragma once

#include <sys/stat.h>

#include "daemon/binary/image.h"

#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX_SIZE + 1)

/*
 * Looks by build id and then by .gnu_debuglink, in the root of task @tid and then in ours. A
 * candidate must have the same build id or, if @file has none, the link's checksum.
 *
 * Whoever owns @file chose the id and the link, so we search with the rights of @owner.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct stat *owner, pid_t tid);
/* The same, with the folder @root in place of a task's. It may be -1. */
struct elf_file *debug_file_find_in(const struct elf_file *file, const char *path,
				    const struct stat *owner, int root);

/*
 * These search with the rights of @image's owner, in image->root and then in ours, and yield only
 * a file of the kind that is asked for.
 */

/* The file that dwz moved part of @file's DWARF to. Sets @build_id, to "" if @file names none. */
struct elf_file *debug_file_find_shared(const struct image *image, const struct elf_file *file,
					char build_id[BUILD_ID_TEXT_SIZE]);

/* The .dwo file at @path, or of that name beside the image. The caller must check its unit's id. */
struct elf_file *debug_file_find_split(const struct image *image, const char *path);

/* The .dwp file beside the image, or beside its debug file. The same holds. */
struct elf_file *debug_file_find_package(const struct image *image);
