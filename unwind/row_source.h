/*
 * A row source finds the unwind row for an address, from one format of unwind table or from the
 * instructions themselves. Each module has an ordered list of the sources that apply to it.
 *
 * To add a format, implement this interface in a folder under tables/, and add its attach function
 * to the list in source_list.c. Sources run only when the rule cache misses. Several threads may
 * call one source at the same time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwind/status.h"

struct code_location;
struct module;
struct row;
struct row_finder;

/* The part of a table that covers one address. It usually describes one function. */
struct table_entry {
	uint64_t start, end;
	/* A true return address in this code need not follow a call, as in a signal trampoline. */
	bool may_lack_call;
	/* Private to the source, so that find_row() does not have to search and parse again. */
	uint64_t parsed[20];
};

struct row_source {
	/*
	 * Whether each entry covers only the code that it describes. The first exact source that
	 * has an entry for an address decides the row. Other sources are asked only if none has.
	 */
	bool is_exact;
	bool is_ignored_for_frame_pointers; /* see UNWIND_FRAME_POINTERS */

	/* Required for an exact source. Returns UNWIND_NO_INFO if no entry covers @address. */
	enum unwind_status (*find_entry)(void *table, struct module *module, uint64_t address,
					 struct table_entry *entry);
	/*
	 * An exact source gets the @entry that it found. Any other source gets NULL, and passes the
	 * question on to the next one by returning UNWIND_NO_INFO or UNWIND_CANNOT_UNWIND.
	 */
	enum unwind_status (*find_row)(void *table, struct row_finder *finder,
				       const struct code_location *location,
				       const struct table_entry *entry, struct row *row);
	/* Optional. Frees the memory that @table points to, but not @table itself. */
	void (*deinit)(void *table);
};
