/*
 * Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod and its usual cache.
 * Without that variable nothing is loaded, and nothing is sent.
 */
#pragma once

#include "daemon/binary/elf_file.h"

/* Whether DEBUGINFOD_URLS names a server. */
bool debuginfod_is_configured(void);

/* Returns the debug file that has @build_id, or NULL. @path is the sampled file, for messages. */
struct elf_file *debuginfod_fetch(const char *build_id, const char *path);

/* Does the same for the program or library itself, which holds the instructions. */
struct elf_file *debuginfod_fetch_code(const char *build_id, const char *path);

/* Returns a descriptor of the source file that the DWARF of that build names @source, or -1. */
int debuginfod_fetch_source(const char *build_id, const char *source);

/* Closes the connections, and renews the time that downloads may take. */
void debuginfod_finish(void);
