#include "daemon/base/text.h"

#include <string.h>
#include <wchar.h>

#include "daemon/base/memory.h"

/* RFC 3629. */
size_t utf8_decode(const uint8_t *bytes, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = __builtin_clz(~((uint32_t)bytes[0] << 24));

	*character = bytes[0] & (0x7f >> length);
	if (length == 0)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	if (*character < smallest[length] || *character > 0x10ffff || *character >> 11 == 0x1b)
		return 0;
	return length;
}

bool character_is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       character == 0x061c || character == 0x200e || character == 0x200f ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

static char *escape(const char *text, bool controls_too)
{
	char *result = allocated(malloc(4 * strlen(text) + 1)), *out = result;

	for (const uint8_t *in = (const uint8_t *)text; *in;) {
		uint32_t character;
		size_t length = utf8_decode(in, &character);

		/* The rest of an escaped character is not valid by itself, so it is escaped next.
		 */
		if (!length || (controls_too && character_is_control(character))) {
			out += snprintf(out, sizeof("\\xNN"), "\\x%02x", *in++);
			continue;
		}
		while (length--)
			*out++ = (char)*in++;
	}
	*out = '\0';
	return result;
}

char *text_valid_utf8(const char *text)
{
	return escape(text, false);
}

char *text_printable(const char *text)
{
	return escape(text, true);
}

/* Steps over characters while they fit in @columns, and returns the columns that they take. */
static size_t columns_take(const char **text, size_t columns)
{
	size_t used = 0;

	while (**text) {
		uint32_t character;
		size_t length = utf8_decode((const uint8_t *)*text, &character);
		/* Outside a UTF-8 locale all but ASCII gives -1. */
		size_t width = abs(wcwidth((wchar_t)character));

		if (width > columns - used)
			break;
		used += width;
		*text += length;
	}
	return used;
}

char *text_shortened(const char *text, size_t width)
{
	scoped_free char *printable = text_printable(text);
	const char *head_end = printable, *tail = printable;
	size_t whole = columns_take(&tail, SIZE_MAX), room = width > 3 ? width - 3 : 0;

	if (whole <= width)
		return take(printable);
	room -= columns_take(&head_end, room * 2 / 5);
	tail = printable;
	/* A wide character may straddle the cut. */
	if (columns_take(&tail, whole - room) < whole - room)
		columns_take(&tail, 2);
	return string_format("%.*s...%s", (int)(head_end - printable), printable, tail);
}

char *text_shell_word(const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";

	if (*text && !text[strspn(text, plain)])
		return allocated(strdup(text));

	/* Within $'...', the shell reads the \xNN that stand for what cannot be printed. */
	scoped_free char *quoted = new_array(char, 2 * strlen(text) + 1);

	for (char *out = quoted; *text; *out++ = *text++) {
		if (*text == '\'' || *text == '\\')
			*out++ = '\\';
	}

	scoped_free char *printable = text_printable(quoted);

	return string_format("%s'%s'", strchr(printable, '\\') ? "$" : "", printable);
}
