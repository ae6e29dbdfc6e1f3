/* Finds a file's separate debug file, and the files that its DWARF refers to, where GDB would. */
#pragma once

#include <sys/stat.h>

#include "daemon/binary/elf_file.h"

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
 * Where the DWARF of a program comes from. The next three functions find a file that this DWARF
 * refers to. They search with the rights of the program's owner, in `root` and then in unspool's
 * own root, and return only a file of the kind that is asked for.
 */
struct dwarf_origin {
	const char *path; /* of the program */
	const struct stat *owner;
	int root;		     /* may be -1 */
	const struct elf_file *file; /* the file that holds the DWARF */
	bool is_separate;	     /* that file is not the program itself */
};

/* Finds the file that dwz moved common DWARF to. Sets @build_id, to "" if the DWARF names none. */
struct elf_file *debug_file_find_shared(const struct dwarf_origin *origin,
					char build_id[BUILD_ID_TEXT_SIZE]);

/*
 * Finds the .dwo file at @path, or with that name beside the program or its debug file. The caller
 * must check the id of its unit.
 */
struct elf_file *debug_file_find_split(const struct dwarf_origin *origin, const char *path);

/*
 * Finds the .dwp file beside the program or its debug file. @program is the name under which the
 * program ran, which a file from --debug-dir may not have. The caller must check its units' ids.
 */
struct elf_file *debug_file_find_package(const struct dwarf_origin *origin, const char *program);
