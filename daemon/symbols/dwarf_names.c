#include "daemon/symbols/dwarf_names.h"

#include <dwarf.h>

#include "daemon/symbols/demangle.h"

#define MAX_REFERENCES 16
#define MAX_NESTING 64

void dwarf_names_deinit(struct dwarf_names *names)
{
	array_for_each(list, &names->children)
		free(list->items);
	free(names->children.items);
	intern_deinit(&names->parents);
}

Dwarf_Die die_declaration(Dwarf_Die *die)
{
	Dwarf_Die found = *die, next;
	Dwarf_Attribute link;

	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (!DW(formref_die)(DW(attr)(&found, DW_AT_abstract_origin, &link)
					     ?: DW(attr)(&found, DW_AT_specification, &link),
				     &next))
			break;
		found = next;
	}
	return found;
}

/*
 * Finds the child of @parent that is @die or holds it, which is the last child that does not start
 * after @die.
 */
static bool child_towards(struct dwarf_names *names, Dwarf_Die *parent, const Dwarf_Die *die,
			  Dwarf_Die *child)
{
	uint32_t id = intern_add(&names->parents, &parent->addr, sizeof(parent->addr));

	if (id == names->children.count) {
		typeof(*names->children.items) list = { 0 };

		for (int end = DW(child)(parent, child); !end; end = DW(siblingof)(child, child))
			array_append(&list, *child);
		array_append(&names->children, list);
	}

	const Dwarf_Die *children = names->children.items[id].items;
	size_t next =
		first_index_where(i, names->children.items[id].count, children[i].addr > die->addr);

	if (!next)
		return false;
	*child = children[next - 1];
	return true;
}

bool dwarf_names_parent(struct dwarf_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
	Dwarf_Die child;

	if (!DW(diecu)(die, parent, NULL, NULL))
		return false;
	for (int depth = 0; depth < MAX_NESTING && child_towards(names, parent, die, &child);
	     depth++) {
		if (child.addr == die->addr)
			return depth > 0;
		*parent = child;
	}
	return false;
}

/*
 * Spells the name of a scope as the demangler would, as far as DWARF allows. Returns NULL for a
 * block.
 */
static const char *own_name(Dwarf_Die *die, const char *member)
{
	const char *name = die_string(die, DW_AT_name);
	int tag = DW(tag)(die);

	if (tag == DW_TAG_namespace)
		return name ?: "(anonymous namespace)";
	if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type)
		return name;
	if (name && strncmp(name, "<lambda", strlen("<lambda")) != 0)
		return name;
	return name || strstr(member, "operator()") == member || strstr(member, "<lambda") ||
			       strstr(member, "_FUN") == member
		       ? "{lambda}"
		       : "{unnamed type}";
}

/* If @die is a function with a linkage name, spells it as the scope of a local type. */
static char *enclosing_function(Dwarf_Die *die)
{
	const char *symbol = DW(tag)(die) == DW_TAG_subprogram ? die_linkage_name(die) : NULL;
	scoped_free char *name = symbol ? demangle(symbol) : NULL;
	scoped_free char *parameters = name ? demangle_parameters(symbol) : NULL;

	return name ? string_format("%s%s", name, parameters ?: "") : NULL;
}

char *dwarf_names_full(struct dwarf_names *names, Dwarf_Die *die)
{
	const char *name = die_string(die, DW_AT_name);
	char *full = name ? allocated(strdup(name)) : NULL;
	Dwarf_Die inner = die_declaration(die), outer;

	for (int depth = 0;
	     full && depth < MAX_NESTING && dwarf_names_parent(names, &inner, &outer); depth++) {
		scoped_free char *function = enclosing_function(&outer);
		const char *scope = function ?: own_name(&outer, full);

		/*
		 * An external function that is in a namespace and has no linkage name is extern
		 * "C".
		 */
		if (!depth && DW(tag)(&outer) == DW_TAG_namespace &&
		    DW(hasattr)(&inner, DW_AT_external) && !strchr(full, '<') && !strchr(full, '{'))
			break;
		if (scope)
			free(take_replacing(full, string_format("%s::%s", scope, full)));
		if (function)
			break;
		inner = die_declaration(&outer);
	}
	if (full && strlen(full) > MAX_DEMANGLED_LENGTH)
		free(take_replacing(full, string_format("%.*s...", MAX_DEMANGLED_LENGTH, full)));
	return full;
}
