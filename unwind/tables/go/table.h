/*
 * Reads Go's table of functions (.gopclntab), as Go 1.18 and later write it; see runtime/symtab.go.
 * Go's runtime needs the table, so it survives stripping. It is searched in place.
 */
#pragma once

#include "unwind/cursor.h"

/* All zeros is a table with no functions. */
struct go_table {
	uint64_t text_start;
	uint32_t count;
	uint8_t instruction_quantum, word_size;
	bool since_1_20;
	struct span names, units, files, values, functions;
	struct span function_data; /* go:func.*, which lies outside the table; may be empty */
};

enum {
	GO_FUNCTION_TOP_FRAME = 1,
	GO_FUNCTION_WRITES_SP = 2,
};

struct go_function {
	uint64_t start, end;
	uint8_t flags;
	uint32_t name, start_line;
	/* The offsets of the function's tables that map addresses to values; 0 for none. */
	uint32_t frame_sizes, files, lines, inline_indexes;
	uint32_t unit;
	uint32_t inlined_calls; /* an offset in function_data, or UINT32_MAX */
};

struct go_inlined_call {
	uint32_t name, start_line;
	uint64_t address; /* of an instruction that has the file and line of the call */
};

/* Whether @bytes start with the table's header. */
bool go_table_has_header(const struct span *bytes);

/*
 * Leaves function_data empty. text_start is 0 if the header has none, as is the case before
 * relocation and from Go 1.26 on. Both can be found in runtime.moduledata.
 */
bool go_table_init(struct go_table *table, const struct span *bytes);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* Looks up @address in one of @function's tables, whose offset is @values. */
bool go_function_value(const struct go_table *table, const struct go_function *function,
		       uint32_t values, uint64_t address, int32_t *value);

bool go_function_is(const struct go_table *table, const struct go_function *function,
		    const char *name);

/* Finds the offset in table->files of the name of @function's file @number. */
bool go_function_file(const struct go_table *table, const struct go_function *function,
		      int32_t number, uint32_t *offset);

/* Gives the @index of the innermost call that was inlined at @address, if there is one. */
bool go_function_is_inlined_at(const struct go_table *table, const struct go_function *function,
			       uint64_t address, int32_t *index);

bool go_function_inlined_call(const struct go_table *table, const struct go_function *function,
			      int32_t index, struct go_inlined_call *call);
