/* Finds the function, and the inlined functions within it, that each address is in. */
#include <dwarf.h>

#include "daemon/symbols/demangle.h"
#include "daemon/symbols/dwarf_search.h"

#define MAX_DIE_DEPTH 1024

/* The walks over a unit, in order. Each runs only if an address still has no function. */
enum walk {
	/* Most functions stand in the unit or in a namespace. */
	WALK_QUICK,
	/* A lambda or a nested function may be in an entry that does not cover its code. */
	WALK_THOROUGH,
	/* Assembly, and tools that rewrite code, may give a symbol other bounds than DWARF has. */
	WALK_LENIENT,
};

/* Steps through the indexes of the addresses that a DIE covers. Starts with only `die` set. */
struct coverage {
	Dwarf_Die *die;
	ptrdiff_t next_range;
	Dwarf_Addr base, start, end;
	size_t index;
};

static bool coverage_next(const struct dwarf_search *search, struct coverage *coverage)
{
	coverage->index++;
	while (coverage->index >= search->count ||
	       search->addresses[coverage->index] >= coverage->end) {
		coverage->next_range =
			DW(ranges)(coverage->die, coverage->next_range, &coverage->base,
				   &coverage->start, &coverage->end);
		if (coverage->next_range <= 0)
			return false;
		/*
		 * Linkers move the ranges of discarded code to address 0, from where they can
		 * overlap live code.
		 */
		coverage->index = coverage->start < search->code_start
					  ? search->count
					  : first_not_below(search->addresses, search->count,
							    coverage->start);
	}
	return true;
}

void dwarf_members_find(struct dwarf_search *search)
{
	search->members.count = 0;
	for (struct coverage at = { .die = &search->unit_die }; coverage_next(search, &at);) {
		if (search->places[at.index].unit)
			continue;
		search->places[at.index].unit = search->unit;
		array_append(&search->members, at.index);
	}
}

/*
 * gold leaves each function of a discarded section at its offset in that section, which may be
 * anywhere in live code. The range of the live function is the one that its symbol has.
 */
static bool range_fits_symbol(const struct dwarf_search *search, const struct coverage *at,
			      enum walk walk)
{
	const struct source_query *query = &search->queries[at->index];
	int equal_bounds = (at->start == query->symbol_start) +
			   (at->end == query->symbol_start + query->symbol_size);

	return !query->symbol_size || equal_bounds >= (walk == WALK_LENIENT ? 1 : 2);
}

/*
 * Makes @die the scope of those addresses of @outer that it covers. Returns the new scope, or 0 if
 * it covers none.
 */
static uint32_t scope_enter(struct dwarf_search *search, Dwarf_Die *die, uint32_t outer,
			    enum walk walk)
{
	uint32_t scope = 0, depth = search->scopes.items[outer].depth + 1;

	for (struct coverage at = { .die = die };
	     depth <= MAX_INLINE_DEPTH && coverage_next(search, &at);) {
		struct place *place = &search->places[at.index];

		if (place->unit != search->unit || place->scope != outer)
			continue;
		if (!outer && !range_fits_symbol(search, &at, walk)) {
			search->has_range_mismatch = true;
			continue;
		}
		if (!scope) {
			scope = search->scopes.count;
			array_append(&search->scopes,
				     (struct scope){ .die = *die, .outer = outer, .depth = depth });
		}
		place->scope = scope;
		search->without_function -= !outer;
	}
	return scope;
}

static bool only_groups(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

static void children_walk(struct dwarf_search *search, Dwarf_Die *parent, uint32_t scope,
			  enum walk walk, unsigned int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || DW(child)(parent, &die))
		return;
	do {
		int tag = DW(tag)(&die);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram)
			inner = scope_enter(search, &die, 0, walk);
		else if (tag == DW_TAG_inlined_subroutine && scope)
			inner = scope_enter(search, &die, scope, walk);
		if (walk != WALK_QUICK || (inner && inner != scope) || only_groups(tag))
			children_walk(search, &die, inner, walk, depth + 1);
	} while ((scope || search->without_function) && !DW(siblingof)(&die, &die));
}

void dwarf_scopes_find(struct dwarf_search *search, Dwarf_Die *top)
{
	search->without_function = search->members.count;
	search->has_range_mismatch = false;
	children_walk(search, top, 0, WALK_QUICK, 0);
	if (search->without_function)
		children_walk(search, top, 0, WALK_THOROUGH, 0);
	if (search->without_function && search->has_range_mismatch)
		children_walk(search, top, 0, WALK_LENIENT, 0);
}

/* Sets @is_defined for each of @names that is the name of a function in some unit. */
static void definitions_find(const struct dwarf_search *search, const struct intern *names,
			     bool *is_defined)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die top, die;
	uint8_t type;

	while (!DW(get_units)(search->file->dwarf, unit, &unit, NULL, &type, &top, NULL)) {
		/* Searching every .dwo is slow, so the name in DWARF is taken to be right. */
		if (type == DW_UT_skeleton) {
			memset(is_defined, true, intern_count(names));
			return;
		}
		for (int end = DW(child)(&top, &die); !end; end = DW(siblingof)(&die, &die)) {
			const char *name = DW(tag)(&die) == DW_TAG_subprogram &&
							   !DW(hasattr)(&die, DW_AT_declaration)
						   ? die_string(&die, DW_AT_name)
						   : NULL;
			uint32_t id;

			if (name && intern_find(names, name, strlen(name), &id))
				is_defined[id] = true;
		}
	}
}

/*
 * Where several symbols have one address, the best known of them names the code, which is right for
 * aliases. If they are folded functions instead, the lines belong to just one of them, and that one
 * must also give the name.
 *
 * A folded function has a definition of its own in DWARF, and an alias has none. C++ and Rust have
 * no aliases. In a C library, a function whose own name starts with "_" is taken to have aliases.
 */
void dwarf_folded_scopes_mark(struct dwarf_search *search)
{
	scoped(intern_deinit) struct intern names = { 0 };
	scoped_free ARRAY(struct candidate {
		struct scope *scope;
		uint32_t name;
	}) candidates = { 0 };

	for (size_t i = 0; i < search->count; i++) {
		const char *symbol = search->symbol_names + search->queries[i].shared_symbol;

		if (!*symbol || !search->places[i].scope)
			continue;

		struct scope *scope = dwarf_outermost(search, search->places[i].scope);
		const char *own = (const char *)search->strings.words.items + scope->function;

		if (!*own || symbols_are_one_function(symbol, own))
			continue;
		if (looks_mangled(symbol))
			scope->overrides_symbol = true;
		else if (*own != '_' || looks_mangled(own))
			array_append(&candidates,
				     (struct candidate){ scope, intern_add(&names, symbol,
									   strcspn(symbol, ".")) });
	}
	if (!candidates.count)
		return;

	scoped_free bool *is_defined = new_array(bool, intern_count(&names));

	definitions_find(search, &names, is_defined);
	array_for_each(candidate, &candidates)
		candidate->scope->overrides_symbol = is_defined[candidate->name];
}
