/*
 * The state that dwarf_lines.c and dwarf_scopes.c share during one search. A string is given by its
 * offset in the answer, which is 0 if the string is unknown.
 */
#pragma once

#include "daemon/symbols/dwarf_names.h"
#include "daemon/symbols/line_table.h"
#include "daemon/symbols/source_lines.h"

/* A function of the source. Each of its copies is a scope. */
struct origin {
	uint32_t full_name, file, line;
	uint32_t number;    /* in the answer; 0 until it is needed */
	bool shows_line;    /* false for an estimate in C, where a name and a file are enough */
	bool has_full_name; /* `full_name` has been looked up */
	/* DWARF gives no position, so `line` is the lowest that has been seen in the function. */
	bool is_estimated;
};

/* A function, or an inlined instance of one, that holds some of the addresses. */
struct scope {
	Dwarf_Die die;
	uint32_t outer; /* the scope that it is inlined into, or 0 */
	uint32_t depth;
	uint32_t function, origin;
	uint32_t call_file, call_line, call_column; /* where in the outer scope it is inlined */
	uint32_t call_discriminator;
	bool overrides_symbol;
};

/* What is known of one address. */
struct place {
	uint32_t unit;	 /* counted from 1 */
	uint32_t scope;	 /* the innermost so far, or 0 */
	uint32_t origin; /* that of the function, if DWARF has no entry for it */
	uint32_t file, line, column, discriminator;
	/*
	 * How far the chosen row is from the function's source, in case several rows claim the
	 * address.
	 */
	uint64_t distance;
};

struct unit_table {
	struct line_table lines;
	const char *folder;
	uint32_t *paths; /* for each file, once it has been asked for */
};

struct dwarf_search {
	struct dwarf_file *file;
	uint64_t code_start, code_end;
	const struct source_query *queries;
	const char *symbol_names;
	uint64_t *addresses;
	struct place *places;
	size_t count;

	ARRAY(struct scope) scopes;   /* index 0 means none */
	ARRAY(struct origin) origins; /* index 0 means none */
	struct intern declarations;   /* the addresses of their entries */
	ARRAY(uint32_t) origin_of_declaration;
	uint32_t numbered_origins;
	struct intern table_keys;
	ARRAY(struct unit_table *) tables;
	struct dwarf_names names;
	struct intern strings;

	/* The rest describes the current unit. */
	uint32_t unit;
	Dwarf_Die unit_die;
	ARRAY(uint32_t) members; /* the indexes of its addresses */
	size_t without_function;
	/* A function was skipped, because its range is not that of its symbol. */
	bool has_range_mismatch;
};

/* Lists in `members` the addresses that the current unit covers and no earlier unit holds. */
void dwarf_members_find(struct dwarf_search *search);

/* Finds each member's scope among the entries below @top. */
void dwarf_scopes_find(struct dwarf_search *search, Dwarf_Die *top);

/* Sets `overrides_symbol` where the linker folded another function into the one that DWARF has. */
void dwarf_folded_scopes_mark(struct dwarf_search *search);

/* The outermost scope around @scope. */
static inline struct scope *dwarf_outermost(const struct dwarf_search *search, uint32_t scope)
{
	while (search->scopes.items[scope].outer)
		scope = search->scopes.items[scope].outer;
	return &search->scopes.items[scope];
}
