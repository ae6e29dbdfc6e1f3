/*
 * Prints a record as a row of CSV, or as a line of JSON. The columns have the names that Arm's
 * spe-parser gives them. No value holds text from the input, so none needs escaping.
 */
#pragma once

#include <stdio.h>

#include "daemon/sources/spe/record.h"

enum spe_row_format {
	SPE_ROW_CSV,
	SPE_ROW_JSON,
	SPE_ROW_CSV_HEADER, /* the names in place of the values */
};

void spe_row_print(FILE *out, enum spe_row_format format, const struct spe_record *record, int cpu);
