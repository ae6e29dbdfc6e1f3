/* Decodes the table in which HotSpot keeps the source lines of a method's bytecode. */
#pragma once

#include "unwind/cursor.h"

/* The bytecode after this many changes of line has no line. */
#define JAVA_MAX_LINES 4096

/* A range of bytecode, which ends where the next one starts. */
struct java_line {
	uint16_t bci, line;
};

/*
 * Decodes the untrusted @table of a method that has @code_size bytes of bytecode. Other data may
 * follow the table. Returns the number of @lines, which is 0 unless the whole table is valid.
 */
size_t java_lines_decode(unsigned int version, struct span table, uint32_t code_size,
			 struct java_line lines[JAVA_MAX_LINES]);

/*
 * Returns the line that a Java stack trace shows for @bci, or 0 if it shows none. The bci -1 is the
 * entry of a method, which has the line of the first bytecode.
 */
uint32_t java_line_at(const struct java_line *lines, size_t count, int32_t bci);
