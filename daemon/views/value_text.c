#include "daemon/views/value_text.h"

#include <inttypes.h>

#include "daemon/profile/millionths.h"

const char *value_text(const char *unit, int64_t value, char text[VALUE_TEXT_SIZE])
{
	static const struct {
		const char *unit, *symbol;
		double size;
		bool is_time;
	} scales[] = {
		{ "seconds", "s", 1e9, true },	       { "milliseconds", "ms", 1e6, true },
		{ "microseconds", "us", 1e3, true },   { "nanoseconds", "ns", 1, true },
		{ "", "GiB", 0x1p30, false },	       { "", "MiB", 0x1p20, false },
		{ "kilobytes", "KiB", 0x1p10, false }, { "bytes", "B", 1, false },
	};
	const char *sign = value < 0 ? "-" : "";
	size_t at = 0;

	if (!strcmp(unit, MILLIONTHS_UNIT))
		return millionths_format(value, text);
	while (at < ARRAY_SIZE(scales) && strcmp(unit, scales[at].unit) != 0)
		at++;
	if (at == ARRAY_SIZE(scales) || !*unit || !value) {
		snprintf(text, VALUE_TEXT_SIZE, "%s%" PRIu64, sign, value_size(value));
		return text;
	}

	double size = (double)value_size(value) * scales[at].size;

	for (at = scales[at].is_time ? 0 : ARRAY_SIZE(scales) / 2; size < scales[at].size;)
		at++;
	snprintf(text, VALUE_TEXT_SIZE, "%s%.*f%s", sign, scales[at].size > 1 ? 2 : 0,
		 size / scales[at].size, scales[at].symbol);
	return text;
}
