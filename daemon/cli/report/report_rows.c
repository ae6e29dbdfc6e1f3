#include "daemon/cli/report/report_rows.h"

#include <ctype.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/views/pasted_row.h"

/* A text that a row has in another report, and that a pattern gives. */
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

static bool any_has_brackets(const struct pattern_texts *texts)
{
	array_for_each(text, texts) {
		if (has_brackets(*text))
			return true;
	}
	return false;
}

bool patterns_may_name_rows(const struct report_options *options)
{
	return any_has_brackets(&options->focus) || any_has_brackets(&options->ignore);
}

/* PCRE2 takes any ASCII punctuation after a backslash for itself. */
static void literal_print(const char *text, FILE *out)
{
	putc('^', out);
	for (; *text; text++)
		fprintf(out, "%s%c", ispunct((unsigned char)*text) ? "\\" : "", *text);
	putc('$', out);
}

/* Such as [unknown] or [truncated: no-rule], and unlike [a-z] or [^x]. */
static bool is_bracketed_name(const char *text)
{
	return text[0] == '[' && isalpha((unsigned char)text[1]) &&
	       isalpha((unsigned char)text[2]) &&
	       !strcmp(text + 1 + strcspn(text + 1, "[]\\"), "]");
}

/* Whether @text is a row and no regular expression. Notes the rows that now have another text. */
static bool row_resolve(const char *text, const struct frame_table *frames, struct aliases *aliases)
{
	uint32_t id;

	if (!has_brackets(text))
		return false;
	if (is_bracketed_name(text) || intern_find(&frames->names, text, strlen(text) + 1, &id))
		return true;

	scoped_free bool *rows = pasted_row_find(frames, text);

	for (id = 0; rows && id < intern_count(&frames->names); id++) {
		if (rows[id])
			array_append(aliases, (struct alias){ id, text });
	}
	return rows != NULL;
}

static int alternatives_compile(const struct pattern_texts *texts, const struct frame_table *frames,
				struct aliases *aliases, struct pattern **pattern)
{
	if (!texts->count)
		return 0;

	scoped_free char *joined = NULL;
	size_t size;
	FILE *out = allocated(open_memstream(&joined, &size));

	array_for_each(text, texts) {
		fputs(text > texts->items ? "|" : "", out);
		if (row_resolve(*text, frames, aliases))
			literal_print(*text, out);
		else
			fprintf(out, texts->count > 1 ? "(?:%s)" : "%s", *text);
	}
	fclose(out);
	return pattern_compile(allocated(joined), pattern);
}

/* For each location, what the filter makes of the names that it is shown by. */
static uint8_t *locations_judge(const struct frame_table *frames, const struct aliases *aliases,
				const struct filter *filter)
{
	size_t count = intern_count(&frames->profile->locations);
	scoped_free uint8_t *names = new_array(uint8_t, intern_count(&frames->names));
	uint8_t *verdicts = new_array(uint8_t, count);

	for (size_t id = 0; id < intern_count(&frames->names); id++)
		names[id] = filter_judge_text(filter, frame_table_name(frames, id));
	array_for_each(alias, aliases)
		names[alias->name] |= filter_judge_text(filter, alias->text);
	for (size_t id = 0; id < count; id++) {
		for (size_t at = frames->starts[id]; at < frames->starts[id + 1]; at++)
			verdicts[id] |=
				names[frame_table_get(frames, frames->by_location.items[at])->name];
	}
	return verdicts;
}

int rows_select(struct profile **profile, const struct report_options *options)
{
	scoped(frame_table_deinit) struct frame_table frames = frame_table_make(*profile);
	scoped(filter_deinit) struct filter filter = { 0 };
	scoped_free struct aliases aliases = { 0 };
	int r = alternatives_compile(&options->focus, &frames, &aliases, &filter.focus)
			?: alternatives_compile(&options->ignore, &frames, &aliases,
						&filter.ignore);

	if (r == 0) {
		scoped_free uint8_t *verdicts = locations_judge(&frames, &aliases, &filter);

		r = profile_filter_with(profile, &filter, verdicts);
	}
	return r < 0 ? error_set(r, "cannot select stacks: %s", error_message(r)) : 0;
}
