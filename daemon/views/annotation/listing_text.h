/* Writes an annotation for a terminal or a text file. */
#pragma once

#include "daemon/views/annotation/listing.h"

void listing_text_write(const struct annotator *annotator, const struct annotation *annotation,
			const struct listing_rows *rows, FILE *file);
