#include "daemon/store/store_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"

#define DATE_FORMAT "%Y%m%dT%H%M%S."

struct store_file store_name_format(struct store_span span)
{
	uint64_t start = span.start / MILLISECOND, end = span.end / MILLISECOND;
	struct store_file file = { .span = { start * MILLISECOND, end * MILLISECOND } };
	time_t seconds = (time_t)(start / 1000);
	struct tm date;
	size_t length =
		strftime(file.name, sizeof(file.name), DATE_FORMAT, gmtime_r(&seconds, &date));

	snprintf(file.name + length, sizeof(file.name) - length,
		 "%03" PRIu64 "Z-%" PRIu64 "ms.pb.gz", start % 1000, end - start);
	return file;
}

bool store_name_parse(const char *name, struct store_span *span)
{
	struct tm date = { 0 };
	char *rest = strptime(name, DATE_FORMAT, &date);

	if (!rest)
		return false;

	uint64_t start = timegm(&date) * SECOND + strtoull(rest, &rest, 10) * MILLISECOND;

	if (strncmp(rest, "Z-", 2) != 0)
		return false;

	/* Formatting the name again rejects numbers that are out of range or written otherwise. */
	struct store_file file = store_name_format(
		(struct store_span){ start, start + strtoull(rest + 2, NULL, 10) * MILLISECOND });

	if (file.span.end < file.span.start || strcmp(file.name, name) != 0)
		return false;
	*span = file.span;
	return true;
}
