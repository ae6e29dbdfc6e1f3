#include "daemon/cli/report/report_rows.h"

#include <ctype.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/views/pasted_row.h"
#include "daemon/views/stack_names.h"

/* A pattern gave @text, which is how another report shows the row that is @name in this one. */
struct alias {
	uint32_t name;
	const char *text;
};

struct aliases {
	struct alias *items;
	size_t count, capacity;
};

static bool has_brackets(const char *text)
{
	return strpbrk(text, "([");
}

bool patterns_may_name_rows(const struct report_options *options)
{
	for (size_t role = 0; role < PATTERN_ROLES; role++) {
		array_for_each(text, &options->patterns[role]) {
			if (has_brackets(*text))
				return true;
		}
	}
	return false;
}

/* Prints a pattern that matches only @text. In PCRE2, a backslash quotes any ASCII punctuation. */
static void literal_print(const char *text, FILE *out)
{
	putc('^', out);
	for (; *text; text++)
		fprintf(out, "%s%c", ispunct((unsigned char)*text) ? "\\" : "", *text);
	putc('$', out);
}

/* Tells a name such as [unknown] or [truncated: no-rule] from a class such as [a-z] or [^x]. */
static bool is_bracketed_name(const char *text)
{
	return text[0] == '[' && isalpha((unsigned char)text[1]) &&
	       isalpha((unsigned char)text[2]) &&
	       !strcmp(text + 1 + strcspn(text + 1, "[]\\"), "]");
}

/*
 * Tells whether @text is a row, and so not a regular expression. If this report shows that row with
 * another text, it is added to @aliases.
 */
static bool row_resolve(const char *text, const struct named_stacks *stacks,
			struct aliases *aliases)
{
	uint32_t id;

	if (!has_brackets(text))
		return false;
	if (is_bracketed_name(text) || intern_find(&stacks->names, text, strlen(text) + 1, &id))
		return true;

	scoped_free bool *rows = pasted_row_find(stacks, text);

	for (id = 0; rows && id < intern_count(&stacks->names); id++) {
		if (rows[id])
			array_append(aliases, (struct alias){ id, text });
	}
	return rows != NULL;
}

/* Compiles @texts into one `*pattern`. If @rows_only, a text that is not a row is left out. */
static int alternatives_compile(const struct pattern_texts *texts, bool rows_only,
				const struct named_stacks *stacks, struct aliases *aliases,
				struct pattern **pattern)
{
	scoped_free char *joined = NULL;
	size_t size, count = 0;
	FILE *out = allocated(open_memstream(&joined, &size));

	array_for_each(text, texts) {
		bool is_row = row_resolve(*text, stacks, aliases);

		if (rows_only && !is_row)
			continue;
		fputs(count++ ? "|" : "", out);
		if (is_row)
			literal_print(*text, out);
		else
			fprintf(out, texts->count > 1 ? "(?:%s)" : "%s", *text);
	}
	fclose(out);
	return count ? pattern_compile(allocated(joined), pattern) : 0;
}

/* Returns, for each of `stacks->by_location`, which of the filter's patterns match its name. */
static uint8_t *frames_match(const struct named_stacks *stacks, const struct aliases *aliases,
			     const struct filter *filter)
{
	scoped_free uint8_t *names = new_array(uint8_t, intern_count(&stacks->names));
	uint8_t *matches = new_array(uint8_t, stacks->by_location.count);

	for (size_t id = 0; id < intern_count(&stacks->names); id++)
		names[id] = filter_match_text(filter, named_stacks_name(stacks, id));
	array_for_each(alias, aliases)
		names[alias->name] |= filter_match_text(filter, alias->text);
	for (size_t at = 0; at < stacks->by_location.count; at++)
		matches[at] =
			names[named_stacks_frame(stacks, stacks->by_location.items[at])->name];
	return matches;
}

int rows_select(struct profile **profile, const struct report_options *options)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(*profile);
	/* `of_rows` has only the pasted rows, so any other pattern hides just what pprof's does. */
	scoped(filter_deinit) struct filter filter = { 0 }, of_rows = { 0 };
	scoped_free struct aliases aliases = { 0 };
	int r = 0;

	for (size_t role = 0; r == 0 && role < PATTERN_ROLES; role++)
		r = alternatives_compile(&options->patterns[role], false, &stacks, &aliases,
					 &filter.patterns[role]);
	for (size_t role = PATTERN_SHOW; r == 0 && role <= PATTERN_HIDE; role++)
		r = alternatives_compile(&options->patterns[role], true, &stacks, &aliases,
					 &of_rows.patterns[role]);
	if (r == 0) {
		struct filter borrowed = of_rows;

		borrowed.patterns[PATTERN_FOCUS] = filter.patterns[PATTERN_FOCUS];
		borrowed.patterns[PATTERN_IGNORE] = filter.patterns[PATTERN_IGNORE];

		scoped_free uint8_t *matches = frames_match(&stacks, &aliases, &borrowed);

		r = profile_filter(profile, &filter,
				   &(struct other_names){ matches, stacks.starts });
	}
	return r < 0 ? error_set(r, "cannot select stacks: %s", error_message(r)) : 0;
}
