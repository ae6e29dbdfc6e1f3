/* The one part of writing JSON that printf cannot do. */
#pragma once

#include <stdio.h>

/* With its quotes. @text is valid UTF-8. */
void json_string_write(FILE *file, const char *text);
