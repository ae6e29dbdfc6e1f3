/*
 * Builds the full name of a function that has no linkage name, from the entries around its
 * declaration. gcc gives no linkage name to lambdas, to functions in an anonymous namespace, or to
 * templates of those. This runs in the DWARF worker.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/symbols/dwarf_file.h"

/* An entry has no link to its parent, so the children of each searched entry are listed here. */
struct dwarf_names {
	struct intern parents; /* the addresses of the entries whose children are listed */
	ARRAY(ARRAY(Dwarf_Die)) children;
};

void dwarf_names_deinit(struct dwarf_names *names);

/* Returns the entry that @die is an instance or the definition of, or else @die itself. */
Dwarf_Die die_declaration(Dwarf_Die *die);

/* Returns false for an entry at the top level of its unit. */
bool dwarf_names_parent(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die *parent);

/*
 * Returns a name such as "(anonymous namespace)::Mill::turn", which the caller frees, or NULL if
 * @die has no name.
 */
char *dwarf_names_full(struct dwarf_names *names, Dwarf_Die *die);
