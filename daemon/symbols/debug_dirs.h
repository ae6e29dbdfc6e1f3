/*
 * The folders that --debug-dir names. They hold unstripped programs or separate debug files, in any
 * layout, and a file is found by its build id alone.
 *
 * The usual paths for a build id are tried first. Otherwise a folder is searched once, through its
 * symbolic links and up to a limit, and the build ids that it holds are remembered.
 */
#pragma once

#include "daemon/binary/elf_file.h"

/* NULL stands for no folders, in every function here. */
struct debug_dirs;

/* Adds the folder, or the single file, at @path. Creates *@dirs if it is NULL. */
int debug_dirs_add(struct debug_dirs **dirs, const char *path);
void debug_dirs_free(struct debug_dirs *dirs);

/*
 * Opens the file with @build_id that has the most to tell: DWARF, or else a symbol table. Returns
 * NULL if there is none. @path is that of the sampled file, for the warning below.
 */
struct elf_file *debug_dirs_find(struct debug_dirs *dirs, const char *build_id, const char *path);

/* Does the same for a file that holds the instructions, which a separate debug file does not. */
struct elf_file *debug_dirs_find_code(struct debug_dirs *dirs, const char *build_id);

/* Warns of each folder that had symbols for none of the build ids that were asked for. */
void debug_dirs_warn_unused(const struct debug_dirs *dirs);
