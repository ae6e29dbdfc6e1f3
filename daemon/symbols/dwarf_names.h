/*
 * The full name of a function that has no linkage name, from the entries around its declaration.
 * gcc gives none to lambdas, to what is in an anonymous namespace, or to templates of those.
 * Runs in the reader.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/symbols/dwarf_file.h"

/* An entry has no link to its parent, so we list the children of each that we search. */
struct dwarf_names {
	struct intern parents; /* their addresses */
	ARRAY(ARRAY(Dwarf_Die)) children;
};

void dwarf_names_deinit(struct dwarf_names *names);

/* What @die is an instance or the definition of, or else @die itself. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* False for an entry that stands in its unit. */
bool dwarf_names_parent(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die *parent);

/* Such as "(anonymous namespace)::Mill::turn". NULL if @die has no name. The caller frees it. */
char *dwarf_names_full(struct dwarf_names *names, Dwarf_Die *die);
