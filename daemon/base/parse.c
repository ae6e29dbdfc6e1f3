#include "daemon/base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"

#define BLANKS " \t\r\n"

struct unit {
	const char *name;
	uint64_t factor;
};

/* The factor for @suffix, or 0. */
static uint64_t unit_find(const char *suffix, const struct unit *units)
{
	suffix += strspn(suffix, BLANKS);

	size_t length = strcspn(suffix, BLANKS);

	if (suffix[length + strspn(suffix + length, BLANKS)])
		return 0;
	for (; units->name; units++) {
		if (strlen(units->name) == length && !strncasecmp(suffix, units->name, length))
			return units->factor;
	}
	return 0;
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t min, uint64_t max,
			 uint64_t *result)
{
	char *suffix;

	text += strspn(text, BLANKS);
	errno = 0;

	uint64_t value = strtoull(text, &suffix, 10), factor = unit_find(suffix, units);

	if (!isdigit((unsigned char)*text) || errno || !factor ||
	    __builtin_mul_overflow(value, factor, &value) || value < min || value > max)
		return false;
	*result = value;
	return true;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	static const struct unit none[] = { { "", 1 }, { 0 } };

	return parse_scaled(text, none, min, max, number);
}

bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "b", 1 },	       { "k", 1 << 10 },   { "kb", 1 << 10 },
		{ "kib", 1 << 10 }, { "m", 1 << 20 },  { "mb", 1 << 20 },  { "mib", 1 << 20 },
		{ "g", 1 << 30 },   { "gb", 1 << 30 }, { "gib", 1 << 30 }, { 0 },
	};

	return parse_scaled(text, units, min, max, size);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{ "", SECOND },
		{ "ms", MILLISECOND },
		{ "s", SECOND },
		{ "m", 60 * SECOND },
		{ "h", 3600 * SECOND },
		{ "d", 86400 * SECOND },
		{ 0 },
	};
	const double century = 100.0 * 365 * 86400 * SECOND;
	char *suffix;

	text += strspn(text, BLANKS);

	double value = strtod(text, &suffix);
	uint64_t factor = unit_find(suffix, units);

	/* strtod also takes signs, hexadecimal, "inf" and "nan". */
	if (suffix == text || strspn(text, "0123456789.") != (size_t)(suffix - text) || !factor ||
	    value * (double)factor > century)
		return false;
	*nanoseconds = (uint64_t)(value * (double)factor + 0.5);
	return true;
}
