/*
 * The MD5 sums that DWARF 5 may give for source files (section 6.2.4.1). clang writes them, and gcc
 * does not. The DWARF worker's answer has, for each distinct pair, a sum and then the
 * file's path as a string.
 */
#pragma once

#include "daemon/symbols/dwarf_worker.h"

/* Runs in the DWARF worker. Takes @fd. */
void source_checksums_list(int fd, struct bytes *answer);

/* Fills the empty @sums with the worker's answer, if the image has DWARF. */
void source_checksums_find(struct dwarf_worker *worker, struct symbol_files *files,
			   struct bytes *sums);

enum checksum_verdict {
	CHECKSUM_UNKNOWN,
	CHECKSUM_EQUAL,
	CHECKSUM_DIFFERENT
};

/* Compares @content with what @sums say of @path. Units may disagree, and one match is enough. */
enum checksum_verdict source_checksums_verify(const struct bytes *sums, const char *path,
					      const struct bytes *content);
