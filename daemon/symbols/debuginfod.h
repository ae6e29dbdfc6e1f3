/*
 * Debug files from the servers in DEBUGINFOD_URLS, through libdebuginfod and its usual cache.
 * Without that variable nothing is loaded, and nothing is sent.
 */
#pragma once

#include "daemon/binary/elf_file.h"

/* The debug file that has @build_id, which may be empty; or NULL. @path is for messages. */
struct elf_file *debuginfod_fetch(const char *build_id, const char *path);

/* Ends the connections, and renews the time that downloads may take. */
void debuginfod_finish(void);
