#include "daemon/base/json.h"

#include <inttypes.h>
#include <unistr.h>

#include "daemon/base/text.h"

/*
 * RFC 8259, section 7, requires escapes only for C0 controls. The other controls are escaped too,
 * because people print these files on terminals.
 */
void json_string_write(FILE *file, const char *text)
{
	putc('"', file);
	while (*text) {
		uint32_t character;
		int length = u8_strmbtouc(&character, (const uint8_t *)text);

		if (length < 0)
			fputs("\\ufffd", file);
		else if (character == '"' || character == '\\')
			fprintf(file, "\\%c", *text);
		else if (character_is_control(character))
			fprintf(file, "\\u%04" PRIx32, character);
		else
			fwrite_unlocked(text, 1, length, file);
		text += length < 0 ? 1 : length;
	}
	putc('"', file);
}
