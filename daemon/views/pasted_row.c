#include "daemon/views/pasted_row.h"

#include <string.h>

#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "daemon/views/rows/find_copies.h"

static bool is_qualifier_list(const char *text)
{
	return text_after(text, " [") && text[strlen(text) - 1] == ']';
}

/* @place is the last parts of a path, with or without ":LINE". */
static bool place_matches(const char *path, const struct function_copy *copy, const char *place)
{
	const char *colon = strrchr(place, ':');
	uint64_t line;
	bool has_line = colon && parse_number(colon + 1, 1, UINT32_MAX, &line);
	size_t length = has_line ? (size_t)(colon - place) : strlen(place);

	if (!length || length > strlen(path) ||
	    (has_line && (line < copy->first_line || line > copy->last_line)))
		return false;

	const char *end = path + strlen(path) - length;

	return !strncmp(end, place, length) && (end == path || end[-1] == '/');
}

static bool qualifier_matches(const struct function_copies *copies,
			      const struct function_copy *copy, const char *qualifier)
{
	const char *rest = text_after(qualifier, function_copies_text(copies, copy->program));

	return (copy->program && rest && (!*rest || !strcmp(rest, " and others"))) ||
	       (copy->symbol && !strcmp(qualifier, function_copies_text(copies, copy->symbol))) ||
	       place_matches(function_copies_text(copies, copy->file), copy, qualifier);
}

/* Tells whether @rest, which is what a row adds to the function's name, is all true of @copy. */
static bool additions_match(const struct function_copies *copies, const struct function_copy *copy,
			    const char *rest)
{
	if (*rest == '(')
		rest = text_after(rest, function_copies_text(copies, copy->parameters));
	if (!rest || !is_qualifier_list(rest))
		return rest && !*rest;

	scoped_free char *list = allocated(strndup(rest + 2, strlen(rest) - 3));

	for (char *qualifier = list, *comma; qualifier; qualifier = comma ? comma + 2 : NULL) {
		comma = strstr(qualifier, ", ");
		if (comma)
			*comma = '\0';
		if (!qualifier_matches(copies, copy, qualifier))
			return false;
	}
	return true;
}

static bool *rows_mark(const struct named_stacks *stacks, const struct function_copies *copies,
		       const bool *matches)
{
	bool *rows = new_array(bool, intern_count(&stacks->names));

	for (size_t id = 0; id < intern_count(&stacks->profile->locations); id++) {
		const struct profile_location *location = profile_location(stacks->profile, id);

		/* A location's lines start with the innermost call, but its frames end with it. */
		for (size_t i = 0; i < location->line_count; i++) {
			uint32_t frame = stacks->by_location.items[stacks->starts[id + 1] - 1 - i];
			uint32_t copy;

			if (function_copy_id(copies, location->lines[i].function, location->mapping,
					     &copy))
				rows[named_stacks_frame(stacks, frame)->name] |= matches[copy];
		}
	}
	return rows;
}

bool *pasted_row_find(const struct named_stacks *stacks, const char *text)
{
	scoped(function_copies_deinit) struct function_copies copies =
		function_copies_find(stacks->profile, text);
	scoped_free bool *matches = new_array(bool, copies.list.count);
	bool is_row = false;

	array_for_each(copy, &copies.list) {
		const char *rest = text_after(text, function_copies_text(&copies, copy->name));

		if (!rest)
			continue;
		matches[copy->id] = additions_match(&copies, copy, rest);
		/* `parse(_json|_xml)` may be meant as a regular expression, but `get()` is not. */
		is_row |= matches[copy->id] || text_after(rest, "()") || is_qualifier_list(rest);
	}
	return is_row ? rows_mark(stacks, &copies, matches) : NULL;
}
