/*
 * The names of stored profiles. 20260314T031200.000Z-60000ms.pb.gz is the
 * profile that starts at that UTC time and lasts that long. The names sort by time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds since 1970, in whole milliseconds. */
struct store_span {
	uint64_t start, end;
};

struct store_file {
	struct store_span span;
	char name[48];
};

struct store_file store_name_format(struct store_span span);

/* Returns false for any name that store_name_format() would not produce. */
bool store_name_parse(const char *name, struct store_span *span);
