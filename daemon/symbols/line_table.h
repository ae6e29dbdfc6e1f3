/*
 * Reads a unit's table in .debug_line, for DWARF 2 to 5 (DWARF 5, section 6.2). This runs in the
 * DWARF worker.
 *
 * A table has one sequence of rows for each section of code. Linkers move the sequence of a
 * discarded section to address 0, from where a long one overlaps live code, and they leave the
 * sequences of folded functions on top of each other. libdw cannot be used for this, because it
 * sorts all rows into one list and forgets which sequence each came from.
 */
#pragma once

#include "daemon/symbols/dwarf_file.h"

#define MD5_SIZE 16

struct line_file {
	const char *name;
	uint64_t folder;
	const uint8_t *md5; /* MD5_SIZE bytes, or NULL */
};

struct line_table {
	struct cursor program; /* failed if the header is bad */
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	const uint8_t *operand_counts;
	ARRAY(struct line_file) folders, files;
};

struct line_row {
	uint64_t address;
	uint32_t file, line, column, discriminator;
};

/* A bad table has no files and no rows. */
struct line_table line_table_open(const struct dwarf_file *file, uint64_t offset);
void line_table_deinit(struct line_table *table);

/*
 * Returns the path of file @index, or NULL. @folder is where the unit was compiled, and may be
 * NULL.
 */
char *line_table_path(const struct line_table *table, uint64_t index, const char *folder);

struct line_search {
	const uint64_t *addresses; /* ascending */
	size_t count;
	uint64_t code_start, code_end; /* a sequence that starts elsewhere was discarded */
	/*
	 * This is called for each sequence that covers address @index. @row is the sequence's row
	 * at that address, and @first is its first row.
	 */
	void (*found)(void *context, size_t index, const struct line_row *row,
		      const struct line_row *first);
	void *context;
};

void line_table_search(const struct line_table *table, const struct line_search *search);
