/* The configuration file: `key = value` lines, as people type them. Sections mean nothing. */
#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/dlopen.h"
#include "daemon/base/intern.h"
#include "daemon/base/log.h"
#include "daemon/service/config.h"

#define INIH "libinih.so.1"
#define MAX_LINE_SIZE (2 * CONFIG_TEXT_SIZE)
#define MAX_FILE_SIZE (1 << 20)
/* U+00A0 in UTF-8, which stands for a space in text that was copied from a web page. */
#define NO_BREAK_SPACE_START '\xc2'
#define NO_BREAK_SPACE_END 0xa0

struct reading {
	struct config *config;
	const char *path;
	FILE *file;
	size_t size;
	int line, targets, error;
	struct intern keys;
	ARRAY(int) key_lines;
};

/* Takes off indentation, which inih would read as the continuation of a value. */
static char *line_read(char *line, int size, void *context)
{
	struct reading *reading = context;
	int length = 0, c = 0;
	bool is_quoted = false;

	reading->line++;
	while (!reading->error && c != '\n' && (c = getc(reading->file)) != EOF) {
		if (c == '\r' && (c = getc(reading->file)) != '\n') {
			ungetc(c, reading->file);
			c = '\n';
		}
		if (c == NO_BREAK_SPACE_END && length && line[length - 1] == NO_BREAK_SPACE_START &&
		    !is_quoted) {
			length--;
			c = ' ';
		}
		is_quoted |= c == '"' || c == '\'';
		if (!c)
			reading->error = error_set(
				EINVAL,
				"%s:%d: this is UTF-16, or not text; save the file as UTF-8",
				reading->path, reading->line);
		else if (length == size - 2 || ++reading->size > MAX_FILE_SIZE)
			reading->error = error_set(
				EINVAL,
				"%s:%d: too much text; keep lines under %d bytes, and the file under 1 MB",
				reading->path, reading->line, size - 2);
		else if (length || !isblank(c))
			line[length++] = (char)c;
	}
	if (ferror(reading->file))
		reading->error = error_set(errno, "cannot read %s: %m; give a file with --config",
					   reading->path);
	line[length] = '\0';
	return length && !reading->error ? line : NULL;
}

/* Letter case, "_" for "-", and a flag's dashes make no difference. */
static const struct setting *setting_find(const char *key)
{
	scoped_free char *name = allocated(strdup(key + strspn(key, "-")));

	for (char *at = name; (at = strpbrk(at, "_ "));)
		*at = '-';
	for (const struct setting *setting = settings; setting->name; setting++) {
		if (!strcasecmp(name, setting->name))
			return setting;
	}
	return NULL;
}

static int unknown_key_refuse(const char *place, const char *key)
{
	scoped_free char *names = NULL;

	for (const struct setting *setting = settings; setting->name; setting++) {
		scoped_free char *before = names;

		names = string_format("%s%s%s", before ?: "", before ? ", " : "", setting->name);
	}
	return error_set(EINVAL, "%sthere is no setting \"%.64s\"; use one of %s", place, key,
			 names);
}

/* Without its quotes or a comment after it. NULL if a quote is not closed at its end. */
static char *value_unwrap(const char *text)
{
	if (*text == '"' || *text == '\'') {
		const char *end = strchr(text + 1, *text);

		if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t")]))
			return NULL;
		return allocated(strndup(text + 1, end - text - 1));
	}

	size_t length = 0;

	while (text[length] && !(strchr("#;", text[length]) &&
				 (!length || isblank((unsigned char)text[length - 1]))))
		length++;
	while (length && isblank((unsigned char)text[length - 1]))
		length--;
	return allocated(strndup(text, length));
}

static int pair_apply(struct reading *reading, const char *key, const char *text)
{
	scoped_free char *place = string_format("%s:%d: ", reading->path, reading->line);
	scoped_free char *value = value_unwrap(text);
	const struct setting *setting = setting_find(key);

	if (!setting)
		return unknown_key_refuse(place, key);
	if (!value)
		return error_set(
			EINVAL,
			"%sthe quotes do not enclose the value of %s; put one at each end, or none",
			place, setting->name);

	uint32_t id = intern_add(&reading->keys, setting->name, strlen(setting->name));

	if (id < reading->key_lines.count)
		return error_set(EINVAL, "%s%s was set on line %d already; keep one of the two",
				 place, setting->name, reading->key_lines.items[id]);
	array_append(&reading->key_lines, reading->line);
	return config_set(reading->config, setting, value, place, &reading->targets);
}

static int pair_handle(void *context, const char *section, const char *key, const char *text)
{
	struct reading *reading = context;

	(void)section;
	reading->error = pair_apply(reading, key, text);
	return true;
}

int config_file_read(struct config *config, const char *path, bool may_be_missing)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	struct reading reading = { .config = config, .path = path, .file = file };

	if (!file && errno == ENOENT && may_be_missing)
		return 0;
	if (!file)
		return error_set(errno, "cannot read %s: %m; give a file with --config", path);

	/* Debian's inih has its options in variables. It would cut a quoted value at " ;". */
	int *max_line = lazy_function_find(INIH, "ini_max_line");
	bool *inline_comments = lazy_function_find(INIH, "ini_allow_inline_comments");

	if (max_line && inline_comments) {
		*max_line = MAX_LINE_SIZE;
		*inline_comments = false;
	}

	int bad_line = LAZY(INIH, ini_parse_stream)(line_read, &reading, pair_handle, &reading);

	intern_deinit(&reading.keys);
	free(reading.key_lines.items);
	if (bad_line && !reading.error)
		return error_set(
			EINVAL,
			"%s:%d: this is not a setting; write KEY = VALUE, or start a comment with #",
			path, bad_line);
	return reading.error;
}
