/* One sample as one line of JSON, for `record --samples`. */
#pragma once

#include "daemon/sources/registers/snapshot.h"

#define SAMPLE_LINE_START "{\"time\":"

/* @function is valid UTF-8. Errors stay in @file. */
void sample_line_write(FILE *file, const struct sample_record *record, const char *function,
		       const struct snapshot *snapshot, const struct register_list *registers);
