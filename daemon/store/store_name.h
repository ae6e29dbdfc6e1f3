/*
 * The names of the store's files, format version 1: 20260314T031200.000Z-60000ms.pb.gz is the
 * profile that starts at that UTC time and lasts that long. They sort by time, and the folder is
 * flat.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/base/memory.h"

/* Nanoseconds since 1970, in whole milliseconds. */
struct store_span {
	uint64_t start, end;
};

struct store_file {
	struct store_span span;
	char name[48];
};

/* Starts as zeros. */
struct store_files {
	struct store_file *items;
	size_t count, capacity;
};

struct store_file store_name_format(struct store_span span);

/* False for any name that store_name_format() would not give. */
bool store_name_parse(const char *name, struct store_span *span);

/*
 * Adds the files of @folder that overlap the time from @since up to @until, oldest first. A daemon
 * may delete any of them before it is read. Returns a negative errno, without a message.
 */
int store_files_list(int folder, uint64_t since, uint64_t until, struct store_files *files);
