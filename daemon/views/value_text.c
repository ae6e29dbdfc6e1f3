#include "daemon/views/value_text.h"

#include <inttypes.h>

#include "daemon/profile/millionths.h"

/* The first half is for time and the second for memory, each from the largest unit down. */
static const struct scale {
	const char *unit, *symbol;
	double size;
	bool is_time;
} scales[] = {
	{ "seconds", "s", 1e9, true },	       { "milliseconds", "ms", 1e6, true },
	{ "microseconds", "us", 1e3, true },   { "nanoseconds", "ns", 1, true },
	{ "", "GiB", 0x1p30, false },	       { "", "MiB", 0x1p20, false },
	{ "kilobytes", "KiB", 0x1p10, false }, { "bytes", "B", 1, false },
};

static const struct scale *scale_of_unit(const char *unit)
{
	for (size_t at = 0; *unit && at < ARRAY_SIZE(scales); at++) {
		if (!strcmp(unit, scales[at].unit))
			return &scales[at];
	}
	return NULL;
}

const char *rate_text(const char *unit, int64_t value, double seconds, char text[VALUE_TEXT_SIZE])
{
	const char *sign = value < 0 ? "-" : "";
	const struct scale *scale = scale_of_unit(unit);
	bool is_rate = seconds > 0, is_fraction = !strcmp(unit, MILLIONTHS_UNIT);
	double size = (double)value_size(value) / (is_rate ? seconds : 1);

	if (scale && value) {
		size *= scale->size;
		scale = &scales[scale->is_time ? 0 : ARRAY_SIZE(scales) / 2];
		while (size < scale->size && scale->size > 1)
			scale++;
		snprintf(text, VALUE_TEXT_SIZE, "%s%.*f%s%s", sign,
			 scale->size > 1 || is_rate ? 2 : 0, size / scale->size, scale->symbol,
			 is_rate ? "/s" : "");
	} else if (is_rate && value) {
		size /= is_fraction ? MILLION : 1;
		snprintf(text, VALUE_TEXT_SIZE, size < 1 ? "%s%.3g/s" : "%s%.2f/s", sign, size);
	} else if (is_fraction) {
		millionths_format(value, text);
	} else {
		snprintf(text, VALUE_TEXT_SIZE, "%" PRId64, value);
	}
	return text;
}
