#include "daemon/views/annotation/listing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "daemon/base/text.h"
#include "daemon/symbols/elf_symbols.h"

#define TAB_WIDTH 8
/* In columns. Minified scripts have lines of megabytes, and templates have names of kilobytes. */
#define MAX_TEXT_WIDTH 400
#define MAX_NAME_WIDTH 80

void listing_rows_deinit(struct listing_rows *rows)
{
	array_for_each(row, rows) {
		free(row->place);
		free(row->text);
	}
	free(rows->items);
}

struct listing_row *listing_add(struct listing_rows *rows, enum row_kind kind, const char *format,
				...)
{
	scoped_free char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = allocated(NULL);
	va_end(arguments);
	array_append(rows,
		     (struct listing_row){ kind, .text = text_shortened(text, MAX_TEXT_WIDTH) });
	return &rows->items[rows->count - 1];
}

/* Expands the tabs, and leaves out the end of a line that is too long to be shown. */
static char *line_expand(const char *line)
{
	enum {
		ROOM = 4 * MAX_TEXT_WIDTH
	};
	char *text = new_array(char, ROOM + TAB_WIDTH + sizeof("..."));
	size_t size = 0, column = 0;

	for (; *line && size < ROOM; line++) {
		bool starts_character = (*line & 0xc0) != 0x80;

		if (starts_character && column >= MAX_TEXT_WIDTH / 2)
			break;
		do {
			text[size++] = (char)(*line == '\t' ? ' ' : *line);
			column += starts_character;
		} while (*line == '\t' && column % TAB_WIDTH);
	}
	if (*line)
		memcpy(text + size, "...", sizeof("..."));
	return text;
}

struct listing_row *listing_add_source(struct listing_rows *rows, enum row_kind kind,
				       struct annotator *annotator, struct annotation *annotation,
				       uint32_t source, uint32_t line)
{
	const char *found = annotator_source_line(annotator, source, line) ?: "";
	scoped_free char *text =
		line_expand(kind == ROW_LINE ? found : found + strspn(found, " \t"));
	struct listing_row *row = listing_add(rows, kind, "%s", text);
	const struct source_file *file = annotator->sources.items[source];
	bool is_missing = file->remark && !file->found_path && !file->is_refused;

	if (!is_missing || !take_replacing(annotation->lacks_source, true))
		annotation_remark(annotation, file->remark);
	row->number = line;
	return row;
}

/* Turns "vector<int>::at" into "vector<>::at". A name whose brackets do not pair stays whole. */
static char *arguments_drop(const char *name)
{
	char *text = allocated(strndup(name, MAX_SYMBOL_LENGTH)), *out = text;
	size_t depth = 0;

	for (const char *at = name; *at && at < name + MAX_SYMBOL_LENGTH; at++) {
		bool follows_word = at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_');
		bool is_operator = at - name >= 8 && text_starts_with(at - 8, "operator");

		depth -= depth && *at == '>';
		if (!depth)
			*out++ = *at;
		depth += *at == '<' && (depth || (follows_word && !is_operator));
	}
	*out = '\0';
	if (depth)
		free(take_replacing(text, allocated(strndup(name, MAX_SYMBOL_LENGTH))));
	return text;
}

char *place_describe(const char *function, const char *path, uint32_t line)
{
	scoped_free char *plain = arguments_drop(function);
	scoped_free char *name = text_shortened(plain, MAX_NAME_WIDTH);
	scoped_free char *file = text_shortened(basename(path), MAX_NAME_WIDTH);
	const char *space = *name && *file ? " " : "";

	return line ? string_format("%s%s%s:%" PRIu32, name, space, file, line)
		    : string_format("%s%s%s", name, space, file);
}
