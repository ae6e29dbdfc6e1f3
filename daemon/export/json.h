/* The one part of writing JSON that printf cannot do. */
#pragma once

#include <stdio.h>

/* With its quotes. @text is valid UTF-8. The result is also safe inside HTML's <script>. */
void json_string_write(FILE *file, const char *text);
