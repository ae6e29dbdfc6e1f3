/* A row in the notation of `readelf --debug-dump=frames-interp`, with registers by number. */
#pragma once

#include "unwind/row.h"

/*
 * Returns text such as "r7+16 6=c-16 16=c-8": the CFA, then each column that changes. The caller
 * frees it.
 */
char *row_text(const struct arch *arch, const struct row *row);
