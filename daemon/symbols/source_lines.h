/* The files, lines and inlined functions at an image's addresses, as the reader reports them. */
#pragma once

#include "daemon/symbols/reader.h"

#define MAX_INLINE_DEPTH 256

/*
 * The reader's answer is a uint32_t count, that many of these, and the strings. They are in the
 * order of the addresses, and for each, innermost first.
 */
struct source_frame {
	uint32_t address_index;
	uint32_t function, file; /* offsets of strings, which are empty if unknown */
	uint32_t line, column, start_line;
};

/* Starts as zeros; scoped_free frees it. */
struct source_lines {
	struct bytes answer;
	const struct source_frame *frames;
	size_t count;
	const char *strings;
};

/* Leaves @lines empty if there is no DWARF, or no good answer. @addresses ascend. */
void source_lines_find(struct source_lines *lines, struct reader *reader, struct image *image,
		       const uint64_t *addresses, size_t count);

/* Checks lines->answer, which has a zero byte after its end, and if it is good fills in the rest.
 */
bool source_lines_parse(struct source_lines *lines, size_t address_count);
