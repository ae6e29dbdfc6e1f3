/*
 * Asks the DWARF worker for the files, lines and inlined functions at an image's addresses, and
 * checks its answer.
 */
#pragma once

#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/elf_symbols.h"

#define MAX_INLINE_DEPTH 256

/*
 * The question is a uint64_t count, that many of these in the order of their addresses, and then
 * strings. The symbols let the worker tell the DWARF of live code from that of discarded or folded
 * code.
 */
struct source_query {
	uint64_t address;
	uint64_t symbol_start, symbol_size; /* the size is 0 if it is unknown */
	/* The offset of the symbol's name if other symbols have the same code, and else of "". */
	uint64_t shared_symbol;
};

/*
 * The answer is a uint32_t count, that many of these, and then the strings. The frames are in the
 * order of their addresses, and for each address the innermost comes first.
 */
struct source_frame {
	uint32_t address_index;
	/* These four are offsets of strings, which are empty if unknown. */
	uint32_t function;  /* the linkage name, or else the name without scopes */
	uint32_t full_name; /* with scopes, if there is no linkage name */
	uint32_t file, defined_in;
	uint32_t line, column, discriminator, start_line;
	uint32_t origin; /* equal for the inlined and the out-of-line copies of a function; or 0 */
	uint32_t overrides_symbol; /* the symbol is that of another function with the same code */
};

/* Starts as zeros; scoped_free frees it. */
struct source_lines {
	struct bytes answer;
	const struct source_frame *frames;
	size_t count;
	const char *strings;
};

/* Leaves @lines empty if there is no DWARF, or no good answer. @addresses ascend. */
void source_lines_find(struct source_lines *lines, struct dwarf_worker *worker,
		       struct symbol_files *files, const uint64_t *addresses,
		       const struct symbol_match *symbols, size_t count);

/*
 * Checks lines->answer, which must have a zero byte after its end. Fills in the rest of @lines if
 * the answer is well formed.
 */
bool source_lines_parse(struct source_lines *lines, size_t address_count);
