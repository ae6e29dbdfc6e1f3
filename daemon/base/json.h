/* Writes JSON strings. The rest of JSON needs only printf. */
#pragma once

#include <stdio.h>

/* Writes @text with its quotes. Each byte that is not valid UTF-8 becomes U+FFFD. */
void json_string_write(FILE *file, const char *text);
