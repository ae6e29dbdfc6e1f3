/* Converts the characters of one of CPython's strings to UTF-8. */
#pragma once

#include "unwind/cursor.h"

/*
 * Converts the untrusted @text, whose characters are @width bytes each: 1 for Latin-1, 2 or 4. The
 * caller frees the result. Returns NULL if the width is another, if @text ends within a character,
 * or if a character is NUL or above U+10FFFF.
 *
 * Python keeps the undecodable bytes of a path as U+DC80 to U+DCFF (PEP 383), and those become
 * the same bytes again. So the result, like any other name, may be invalid UTF-8.
 */
char *python_string_decode(struct span text, unsigned int width);
