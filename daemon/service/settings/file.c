#include "daemon/service/settings/file.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/service/settings/table.h"

#define MAX_LINE_SIZE (2 * CONFIG_TEXT_SIZE)
#define MAX_FILE_SIZE (1 << 20)
#define NO_BREAK_SPACE u8"\u00A0"

struct parser {
	struct config *config;
	int line_number, targets;
	ARRAY(struct assignment {
		const struct option_spec *setting;
		int line_number;
	})
	assignments;
};

/* Letter case, "_" or a space for "-", and an option's leading dashes make no difference. */
static const struct option_spec *key_find(const char *key)
{
	scoped_free char *name = allocated(strdup(key + strspn(key, "-")));

	for (char *at = name; (at = strpbrk(at, "_ "));)
		*at = '-';
	return setting_find(name);
}

static int unknown_key_refuse(const char *place, const char *key)
{
	scoped_free char *names = setting_names();

	return error_set(EINVAL, "%sthere is no setting \"%.64s\"; use one of %s", place, key,
			 names);
}

/* Text that was copied from a web page has no-break spaces. A quoted value keeps them. */
static void no_break_spaces_replace(char *line)
{
	for (char *at = line; *at && !strchr("\"'", *at); at++) {
		if (text_starts_with(at, NO_BREAK_SPACE)) {
			memmove(at, at + 1, strlen(at));
			*at = ' ';
		}
	}
}

static bool is_empty_or_comment(const char *text)
{
	char first = text[strspn(text, WHITE_SPACE)];

	return !first || first == '#' || first == ';';
}

/* Returns the value without its quotes or a comment after it; NULL if the quotes are unbalanced. */
static char *value_unwrap(char *text)
{
	if (*text == '"' || *text == '\'') {
		char *end = strchr(text + 1, *text);

		if (!end || !is_empty_or_comment(end + 1))
			return NULL;
		*end = '\0';
		return text + 1;
	}

	/* Within a value, a comment starts only after a blank. */
	char *end = text;

	while (!is_empty_or_comment(end)) {
		end += strspn(end, WHITE_SPACE);
		end += strcspn(end, WHITE_SPACE);
	}
	*end = '\0';
	return text;
}

static int pair_apply(struct parser *parser, const char *place, const char *key, char *text)
{
	const struct option_spec *setting = key_find(key);
	const char *value = value_unwrap(text);

	if (!setting)
		return unknown_key_refuse(place, key);
	if (!value)
		return error_set(
			EINVAL,
			"%sthe quotes do not enclose the value of %s; put one at each end, or none",
			place, setting->name);
	array_for_each(earlier, &parser->assignments) {
		if (earlier->setting == setting)
			return error_set(EINVAL,
					 "%s%s was set on line %d already; keep one of the two",
					 place, setting->name, earlier->line_number);
	}
	array_append(&parser->assignments, (struct assignment){ setting, parser->line_number });
	return setting_apply(setting, value, place, &parser->targets, parser->config);
}

/* @line is @length bytes without their newline, and then a NUL. */
static int line_parse(struct parser *parser, const char *path, char *line, size_t length)
{
	scoped_free char *place = string_format("%s:%d: ", path, parser->line_number);

	while (length && line[length - 1] == '\r')
		line[--length] = '\0';
	/* Otherwise the rest of such a line could be taken for part of a comment. */
	if (strcspn(line, "\r") != length)
		return error_set(
			EINVAL,
			"%sthe line has a NUL or a carriage return in it; save the file as UTF-8, with LF or CRLF line ends",
			place);
	if (length > MAX_LINE_SIZE)
		return error_set(EINVAL, "%stoo much text; keep lines under %d bytes", place,
				 MAX_LINE_SIZE);
	no_break_spaces_replace(line);
	line = text_trim(line);

	/* Sections are allowed, and mean nothing. */
	const char *section_end = *line == '[' ? strchr(line, ']') : NULL;
	char *separator = strpbrk(line, "=:");

	if (is_empty_or_comment(section_end ? section_end + 1 : line))
		return 0;
	if (!separator || *line == '[')
		return error_set(
			EINVAL,
			"%sthis is not a setting; write KEY = VALUE, or start a comment with #",
			place);
	*separator = '\0';
	return pair_apply(parser, place, text_trim(line), text_trim(separator + 1));
}

int config_file_read(struct config *config, const char *path, bool may_be_missing)
{
	scoped(file_drop) FILE *file = fopen(path, "re");

	if (!file && errno == ENOENT && may_be_missing)
		return 0;

	scoped_free char *text = file ? new_array(char, MAX_FILE_SIZE + 1) : NULL;
	size_t size = file ? fread(text, 1, MAX_FILE_SIZE, file) : 0;

	if (!file || ferror(file))
		return error_set(errno, "cannot read %s: %m; give a file with --config", path);
	if (size == MAX_FILE_SIZE)
		return error_set(EFBIG, "%s has too much text; keep the file under 1 MB", path);

	struct parser parser = { .config = config };
	char *line = text_after_byte_order_mark(text);
	int r = 0;

	while (r == 0 && line < text + size) {
		char *end = memchr(line, '\n', text + size - line) ?: text + size;

		*end = '\0';
		parser.line_number++;
		r = line_parse(&parser, path, line, end - line);
		line = end + 1;
	}
	free(parser.assignments.items);
	return r;
}
