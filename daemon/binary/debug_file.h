/* Finds a file's separate debug file, and the files that its DWARF refers to, where GDB would. */
#pragma once

#include <sys/stat.h>

#include "daemon/binary/image.h"

/*
 * Looks by build id and then by .gnu_debuglink, in the root of task @tid and then in unspool's. A
 * candidate must have the same build id or, if @file has none, the link's checksum.
 *
 * Whoever owns @file chose the id and the link, so the search runs with the rights of @owner.
 */
struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct stat *owner, pid_t tid);
/* Does the same with the folder @root, which may be -1, in place of a task's root. */
struct elf_file *debug_file_find_in(const struct elf_file *file, const char *path,
				    const struct stat *owner, int root);

/*
 * The next three find a file that the DWARF in @file refers to. They search with the rights of
 * @image's owner, in image->root and then in unspool's root, and return only a file of the kind
 * that is asked for.
 */

/* Finds the file that dwz moved common DWARF to. Sets @build_id, to "" if @file names none. */
struct elf_file *debug_file_find_shared(const struct image *image, const struct elf_file *file,
					char build_id[BUILD_ID_TEXT_SIZE]);

/*
 * Finds the .dwo file at @path, or with that name beside the image or @file. The caller must check
 * the id of its unit.
 */
struct elf_file *debug_file_find_split(const struct image *image, const struct elf_file *file,
				       const char *path);

/* Finds the .dwp file beside the image or @file. The caller must check the ids of its units. */
struct elf_file *debug_file_find_package(const struct image *image, const struct elf_file *file);
