#include "daemon/runtimes/python/string_text.h"

#include "daemon/base/memory.h"

#define MAX_CHARACTER 0x10ffff
#define FIRST_ESCAPED_BYTE 0xdc80
#define LAST_ESCAPED_BYTE 0xdcff

/* Returns the end of what it wrote. Other surrogates are encoded like any character. */
static char *put_character(char *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	if (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE)
		following = 0;
	*out++ = (char)(leads[following] | character >> 6 * following);
	while (following--)
		*out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
	return out;
}

char *python_string_decode(struct span text, unsigned int width)
{
	if ((width != 1 && width != 2 && width != 4) || text.size % width)
		return NULL;

	/* A character takes at most one byte more in UTF-8 than it does in @text. */
	scoped_free char *result = new_array(char, text.size + text.size / width + 1);
	struct cursor c = cursor_at(&text, 0);
	char *end = result;

	while (cursor_left(&c)) {
		uint32_t character = cursor_uint(&c, width);

		if (!character || character > MAX_CHARACTER)
			return NULL;
		end = put_character(end, character);
	}
	return take(result);
}
