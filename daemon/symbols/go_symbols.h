/* Names, files and lines from Go's own table, which stripping leaves in place. */
#pragma once

#include "unwind/go/table.h"

struct go_symbol {
	char *name; /* owned */
	uint64_t start, size;
	/* Owned. NULL in inlined code, where the line is that of a function that we cannot name. */
	char *file;
	uint32_t line, start_line;
};

bool go_symbol_find(const struct go_table *table, uint64_t address, struct go_symbol *symbol);
