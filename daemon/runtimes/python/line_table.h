/* Decodes the table in which a code object of CPython keeps the line of each instruction. */
#pragma once

#include "unwind/cursor.h"

/* A range of bytecode, which starts at the end of the range before it. */
struct python_line {
	uint32_t end;  /* an offset in bytes, exclusive */
	uint32_t line; /* 0 if the range has no line */
};

/* A growing array, which is empty when zeroed. The caller frees `items`. */
struct python_lines {
	struct python_line *items;
	size_t count, capacity;
};

/*
 * Fills the empty @lines from the untrusted @table of a code object of Python 3.@minor. @is_cut
 * says that @table is only the start of the table. Decoding stops at the first entry that is
 * incomplete or invalid, so there is at most one range for each byte of @table, and one more.
 */
void python_lines_decode(unsigned int minor, struct span table, int32_t first_line, bool is_cut,
			 struct python_lines *lines);

/* Returns the line of the instruction at @byte_offset, or 0 if it has none or is past the end. */
uint32_t python_line_at(const struct python_lines *lines, uint32_t byte_offset);
