/* Formats an amount of a sample type for people to read. */
#pragma once

#include <stdint.h>

#define VALUE_TEXT_SIZE 32

/* Writes @value, which counts @unit, in the unit that suits its size, and returns @text. */
const char *value_text(const char *unit, int64_t value, char text[VALUE_TEXT_SIZE]);
