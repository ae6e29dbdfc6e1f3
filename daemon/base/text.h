/* Names and paths are any bytes that a user chose. These make them fit to pass on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns the length of the character at @bytes, which end with a NUL; or 0 if it is not valid. */
size_t utf8_decode(const uint8_t *bytes, uint32_t *character);

/*
 * Whether it would act on a terminal, end a line, or reorder the text around it: C0, DEL, C1, the
 * line and paragraph separators, and Unicode's Bidi_Control characters (UAX #9, section 2).
 */
bool character_is_control(uint32_t character);

/* A copy of @text in which each byte that is not valid UTF-8 has become \xNN. */
char *text_valid_utf8(const char *text);

/* The same, with control characters escaped too: safe on a terminal, and always one line. */
char *text_printable(const char *text);

/* That, and if it takes more than @width columns, with "..." in place of its middle. */
char *text_shortened(const char *text, size_t width);

/* @text as one word of a shell's command line, and printable. */
char *text_shell_word(const char *text);
