/*
 * The journal records in which order the store's profiles were written, and how old each is.
 *
 * A profile's name cannot tell either, because it holds a date and the system clock can be set to
 * anything. Retention and push therefore go by the journal, whose times are those of
 * CLOCK_BOOTTIME. The time between two boots cannot be measured and is not counted, so an age that
 * the journal gives for one of our profiles is never more than the true one.
 *
 * Only the holder of the store's lock writes the journal. docs/store.md describes the file.
 */
#pragma once

#include "daemon/store/store_files.h"

enum journal_timing {
	TIMING_EXACT = 'e',	   /* written since the machine booted */
	TIMING_EARLIER_BOOT = 'b', /* written before that; its age is a lower bound */
	TIMING_FROM_NAME = 'n',	   /* found in the folder; its age is estimated */
};

struct journal_entry {
	uint64_t number; /* rises with each entry, and is never used again */
	int64_t ended;	 /* as journal_now(); negative before this boot */
	enum journal_timing timing;
	struct store_file file;
};

/* Starts as zeros. */
struct journal {
	ARRAY(struct journal_entry) entries; /* of the files that exist, by number */
	uint64_t id; /* random; numbers of different journals do not compare */
	uint64_t next_number;
	uint64_t run, first_of_run; /* the daemon that opened it last, and its first number */
	size_t line_count;	    /* entries in the file, with those of deleted profiles */
	bool is_saved;		    /* the file holds all of `entries`, and can be appended to */
};

void journal_deinit(struct journal *journal);

/* Returns CLOCK_BOOTTIME in milliseconds. */
int64_t journal_now(void);

/* Returns the nanoseconds since the profile ended. */
uint64_t journal_age(const struct journal_entry *entry);

/* Reads the journal without changing it. `id` stays 0 if the store has none. */
int journal_read(struct journal *journal, struct store_reader reader);

/*
 * Reads the journal, adds the profiles that it lacks as if they were found at @now, and saves it if
 * need be. @run is any number that differs between the daemon's starts. A failure is logged as a
 * warning.
 */
void journal_open(struct journal *journal, int folder, uint64_t run, int64_t now);

/* Adds a profile that has just been written. A failure is logged as a warning. */
void journal_add(struct journal *journal, int folder, const struct store_file *file, int64_t ended);
