/* Formats an amount of a sample type for people to read. */
#pragma once

#include <stdint.h>

#define VALUE_TEXT_SIZE 40

/*
 * Writes @value, which counts @unit, in the unit that suits its size, and returns @text. Unless
 * @seconds is 0, it writes the rate of @value over that time.
 */
const char *rate_text(const char *unit, int64_t value, double seconds, char text[VALUE_TEXT_SIZE]);

static inline const char *value_text(const char *unit, int64_t value, char text[VALUE_TEXT_SIZE])
{
	return rate_text(unit, value, 0, text);
}
