/* Draws the jumps between the rows of a listing, as lines in a margin of plain ASCII. */
#pragma once

#include <stddef.h>

#define MAX_LANES 6

struct jump {
	size_t from, to; /* rows */
};

/* The margin of one row, such as "| /->". */
struct margin {
	char text[MAX_LANES + 3];
};

/*
 * Returns the margins of @row_count rows, all of one width, which the caller frees. Short jumps get
 * the lanes next to the text. If the lanes run out, a jump has only the mark at its target. Sorts
 * @jumps.
 */
struct margin *arrows_draw(struct jump *jumps, size_t jump_count, size_t row_count);
