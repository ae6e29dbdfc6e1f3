/*
 * Go's own table of functions (.gopclntab), as Go 1.18 and later write it; see runtime/symtab.go.
 * The runtime needs it, so it survives stripping. It is searched in place.
 */
#pragma once

#include "unwind/cursor.h"

/* All zeros is a table with no functions. */
struct go_table {
	uint64_t text_start;
	uint32_t count;
	uint8_t instruction_quantum;
	bool has_start_lines; /* Go 1.20 */
	struct span names, units, files, values, functions;
};

enum {
	GO_FUNCTION_TOP_FRAME = 1,
	GO_FUNCTION_WRITES_SP = 2,
};

struct go_function {
	uint64_t start, end;
	uint8_t flags;
	uint32_t name, start_line;
	/* Offsets of its tables of values by address; 0 for none. */
	uint32_t frame_sizes, files, lines, inline_indexes;
	uint32_t unit;
};

/* Whether @bytes start with the table's header. */
bool go_table_has_header(const struct span *bytes);

/* @text_start serves where the header has none, as it has not before relocation. */
bool go_table_init(struct go_table *table, const struct span *bytes, uint64_t text_start);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* The value at @address in one of @function's tables. */
bool go_function_value(const struct go_table *table, const struct go_function *function,
		       uint32_t values, uint64_t address, int32_t *value);

bool go_function_is(const struct go_table *table, const struct go_function *function,
		    const char *name);

/* Where in table->files the name of @function's file @number is. */
bool go_function_file(const struct go_table *table, const struct go_function *function,
		      int32_t number, uint32_t *offset);
