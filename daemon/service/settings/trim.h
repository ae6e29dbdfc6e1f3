/* Removes what editors and people put around a value: white space, and a byte-order mark. */
#pragma once

#include "daemon/base/text.h"

#define WHITE_SPACE " \t\n\v\f\r"

/* Cuts the white space off the end of @text, and returns what follows that at its start. */
static inline char *trimmed(char *text)
{
	for (size_t end = strlen(text); end && strchr(WHITE_SPACE, text[end - 1]);)
		text[--end] = '\0';
	return text + strspn(text, WHITE_SPACE);
}

static inline char *after_byte_order_mark(char *text)
{
	return (char *)text_after(text, u8"\uFEFF") ?: text;
}
