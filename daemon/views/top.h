/* The table of what took most, or of what changed most, in the default sample type. */
#pragma once

#include "daemon/profile/difference.h"

enum top_grain {
	TOP_BY_FUNCTION,
	TOP_BY_LINE,
	TOP_BY_FILE
};

/* Zeros are the defaults. */
struct top_options {
	enum top_grain grain;
	bool by_total;	      /* the order, in place of self */
	size_t rows, columns; /* 0: no limit */
	const char *note;     /* a line for the heading */
	/* For each sample type, what shares are taken of, if the profile is a selection from it. */
	const struct totals *unselected;
};

void top_write(const struct profile *profile, const struct top_options *options, FILE *file);
