/* How far push has come in the store's journal. A file in the store keeps it across restarts. */
#pragma once

#include "daemon/store/journal.h"

/* Starts as zeros. */
struct push_position {
	/* In the journal with that id, the entries before `number` are done with. */
	uint64_t journal, number;
	/* So are the first `records` samples of the next one, if that ends at `end`. */
	uint64_t records;
	/* For when the journal has been replaced: profiles that end before this date are done with.
	 */
	uint64_t end;
	/* The date that the next request carries; 0 until it has been chosen. */
	uint64_t date;
};

/*
 * Makes @position refer to @journal: reads the file the first time, and finds the place by date if
 * the position is not one of this journal. Returns a negative errno if the file cannot be read.
 */
int push_position_find(struct push_position *position, int folder, const struct journal *journal);

/* Warns of a failure. */
void push_position_save(const struct push_position *position, int folder);
