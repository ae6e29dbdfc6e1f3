/* Writes the top table: the rows that took the most, or that changed the most. */
#pragma once

#include "daemon/views/top_options.h"

void top_write(const struct profile *profile, const struct top_options *options, FILE *file);

/* Writes the same as one JSON object, whose schema is in docs/compare.md. */
void top_write_json(const struct profile *profile, const struct top_options *options, FILE *file);
