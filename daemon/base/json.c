#include "daemon/base/json.h"

#include <inttypes.h>

#include "daemon/base/text.h"

/* RFC 8259, section 7. It lets most controls stand, but people print these files with cat. */
void json_string_write(FILE *file, const char *text)
{
	putc('"', file);
	while (*text) {
		uint32_t character;
		size_t length = utf8_decode((const uint8_t *)text, &character);

		if (!length)
			fputs("\\ufffd", file);
		else if (character == '"' || character == '\\')
			fprintf(file, "\\%c", *text);
		else if (character_is_control(character))
			fprintf(file, "\\u%04" PRIx32, character);
		else
			fwrite_unlocked(text, 1, length, file);
		text += length ?: 1;
	}
	putc('"', file);
}
