/*
 * The files that name the code of one image: the image's own file and its debug file, and those
 * that only naming needs.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/symbols/name_cache.h"
#include "daemon/symbols/symbolize_options.h"

struct symbol_files {
	struct image *image; /* borrowed */
	/* The path in the profile. It is not the image's if the file was found by its build id. */
	const char *path;
	const struct symbolize_options *options;

	bool overwritten;	       /* the image's file no longer holds the code that ran */
	bool has_searched;	       /* for `external` */
	struct elf_file *external;     /* from --debug-dir or debuginfod */
	struct elf_file *mini_debug;   /* unpacked from .gnu_debugdata */
	unsigned int failed_questions; /* a bit for each kind of message; see dwarf_worker_ask() */
	bool lacks_companion;	     /* the DWARF refers to a dwz or .dwo file that was not found */
	ARRAY(void *) cached_values; /* the memory that symbols from the cache point into */
};

void symbol_files_deinit(struct symbol_files *files);

/*
 * Checks that the image's ELF file is unchanged. If it lacks what the options ask for, looks for a
 * debug file in --debug-dir and then through debuginfod.
 */
void symbol_files_prepare(struct symbol_files *files);

/* The image's ELF file, or NULL if it has none or the file was overwritten. */
static inline const struct elf_file *symbol_files_code(const struct symbol_files *files)
{
	return files->overwritten ? NULL : files->image->elf;
}

/* The best of the files that has DWARF, or NULL. */
const struct elf_file *symbol_files_dwarf(const struct symbol_files *files);

/* Whether any of the files has a full symbol table, and not only dynamic symbols. */
bool symbol_files_have_table(const struct symbol_files *files);

/*
 * Makes the key in the options' cache for one @subject, such as "symbols". The key changes when any
 * of the files does. Returns false if there is no cache, or nothing may be cached of these files.
 */
bool symbol_files_cache_key(const struct symbol_files *files, const char *subject,
			    struct name_cache_key *key);
