#include "daemon/store/store_name.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/service/broker.h"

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

	/* Whatever was out of range or oddly written does not survive the way back. */
	struct store_file file = store_name_format(
		(struct store_span){ start, start + strtoull(rest + 2, NULL, 10) * MILLISECOND });

	if (file.span.end < file.span.start || strcmp(file.name, name) != 0)
		return false;
	*span = file.span;
	return true;
}

static int file_compare(const void *left, const void *right)
{
	const struct store_file *a = left, *b = right;

	return strcmp(a->name, b->name);
}

int store_files_list(int folder, uint64_t since, uint64_t until, struct store_files *files)
{
	int fd = broker_open(folder, ".");

	if (fd < 0)
		return -errno;

	scoped(dir_drop) DIR *listing = allocated(fdopendir(fd));
	struct store_span span;

	for (const struct dirent *entry; (entry = readdir(listing));) {
		if ((entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN) &&
		    store_name_parse(entry->d_name, &span) && span.start < until &&
		    span.end > since)
			array_append(files, store_name_format(span));
	}
	array_sort(files, file_compare);
	return 0;
}
