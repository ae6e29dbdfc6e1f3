/* Prints a file's packets or records, in the order of the file. */
#pragma once

#include "daemon/sources/spe/file.h"

enum spe_dump_format {
	SPE_DUMP_TEXT,
	SPE_DUMP_JSONL,
	SPE_DUMP_CSV,
};

/*
 * With @headings, the text format has perf's two lines before each chunk. Stops early if a write to
 * @out fails.
 */
void spe_dump(struct spe_file *file, enum spe_dump_format format, bool headings, FILE *out);
