#include "daemon/views/rows/join_copies.h"

#include <string.h>

#include "daemon/symbols/elf_symbols.h"

static const char *extension(const struct function_copies *copies, text_id path)
{
	return strrchr(function_copies_text(copies, path), '.') ?: "";
}

/*
 * In a profile without `defined_in`, a function that has lines in several files, as a parser from
 * bison has, seems to be defined in each of them. Such copies start at the same line, but so may
 * the static functions of two similar files. They count as one function if the files' extensions
 * differ, or if a line lies before that start. They all get the file of the first.
 */
static void included_lines_join(struct function_copies *copies)
{
	scoped(intern_deinit) struct intern places = { 0 };
	scoped_free ARRAY(const struct function_copy *) firsts = { 0 };

	array_for_each(copy, &copies->list) {
		if (!copy->first_line || copy->defined_in)
			continue;

		uint32_t key[] = { copy->name, copy->build, copy->first_line };
		uint32_t place = intern_add(&places, key, sizeof(key));

		if (place >= firsts.count)
			array_append(&firsts, copy);

		const struct function_copy *first = firsts.items[place];

		if (copy->file != first->file &&
		    (copy->has_line_before_start || first->has_line_before_start ||
		     strcmp(extension(copies, copy->file), extension(copies, first->file)) != 0)) {
			copy->file = first->file;
			copy->last_line = copy->first_line;
		}
	}
}

/*
 * Returns the part of @name after its scopes. All closures get "{", because Rust's DWARF numbers
 * them and its symbols may not.
 */
static text_id unscoped_name(struct function_copies *copies, text_id name)
{
	const char *text = function_copies_text(copies, name);

	for (const char *scope; (scope = strstr(text, "::"));)
		text = scope + 2;
	return function_copies_add_string(copies, *text == '{' ? "{" : text);
}

/*
 * Tells whether @name, which is from DWARF without a linkage name, can be another spelling of the
 * name of the copy @symbol.
 */
static bool may_spell(const struct function_copies *copies, text_id name,
		      const struct function_copy *symbol)
{
	const char *text = function_copies_text(copies, name);

	if (name == symbol->name)
		return true;
	/* The instances of a template are all at one line, so the line cannot choose among them. */
	if (strchr(text, '<') ||
	    (strchr(function_copies_text(copies, symbol->name), '<') && symbol->has_cxx_symbol))
		return false;
	return !strstr(text, "::") || strchr(text, '{');
}

/* A copy with the key by which it is sorted. */
struct placed_copy {
	uint32_t function[3]; /* the last part of its name, its build and its file */
	struct function_copy *copy;
};

/* Sorts by place in the source, and at one place puts the copies with a symbol first. */
static int placed_compare(const void *left, const void *right)
{
	const struct placed_copy *a = left, *b = right;

	return memcmp(a->function, b->function, sizeof(a->function))
		?: COMPARE(a->copy->first_line, b->copy->first_line)
		?: COMPARE(!a->copy->symbol, !b->copy->symbol);
}

/*
 * Tells whether @item starts within the function of @donor. An estimated first line may be any line
 * of its function. But a closure may lie within another, so its line must be the same.
 */
static bool is_at_place_of(const struct function_copies *copies, const struct placed_copy *item,
			   const struct placed_copy *donor)
{
	const char *name = function_copies_text(copies, item->function[0]);
	bool may_nest = *name == '{' || !strcmp(name, "operator()");

	return !memcmp(item->function, donor->function, sizeof(item->function)) &&
	       item->copy->first_line <=
		       (may_nest ? donor->copy->first_line : donor->copy->last_line);
}

/*
 * Gives each inlined copy that has no symbol the symbol of the function at the same place in the
 * source, unless several different functions are there.
 */
static void missing_symbols_fill(struct function_copies *copies)
{
	scoped_free ARRAY(struct placed_copy) list = { 0 };
	const struct placed_copy *donor = NULL;
	bool is_ambiguous = false;

	array_for_each(copy, &copies->list) {
		if (copy->first_line &&
		    intern_size(&copies->texts, copy->name) <= MAX_SYMBOL_LENGTH)
			array_append(&list,
				     (struct placed_copy){ { unscoped_name(copies, copy->name),
							     copy->build, copy->file },
							   copy });
	}
	array_sort(&list, placed_compare);
	array_for_each(item, &list) {
		struct function_copy *copy = item->copy;
		const struct function_copy *known =
			donor && is_at_place_of(copies, item, donor) ? donor->copy : NULL;

		if (copy->symbol && known && known->first_line == copy->first_line) {
			is_ambiguous |=
				copy->name != known->name || copy->parameters != known->parameters;
			donor = copy->last_line > known->last_line ? item : donor;
		} else if (copy->symbol) {
			donor = item;
			is_ambiguous = false;
		} else if (known && !is_ambiguous && may_spell(copies, copy->name, known)) {
			copy->name = known->name;
			copy->symbol = known->symbol;
			copy->parameters = known->parameters;
			copy->has_cxx_symbol = known->has_cxx_symbol;
			copy->has_unique_symbol = known->has_unique_symbol;
		}
	}
}

void function_copies_join(struct function_copies *copies)
{
	included_lines_join(copies);
	missing_symbols_fill(copies);
}
