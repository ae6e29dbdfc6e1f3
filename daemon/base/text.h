/* Names and paths are any bytes that a user chose. These make them fit to pass on. */
#pragma once

#include <stddef.h>

/* A copy of @text in which each byte that is not valid UTF-8 has become \xNN. */
char *text_valid_utf8(const char *text);

/* The same, with control characters escaped too: safe on a terminal, and always one line. */
char *text_printable(const char *text);

/* That, and if it takes more than @width columns, with "..." in place of its middle. */
char *text_shortened(const char *text, size_t width);

/* @text as one word of a shell's command line, and printable. */
char *text_shell_word(const char *text);
