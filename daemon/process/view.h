/*
 * A process as one sample met it, and the lookup of code in it.
 *
 * Later events do not change a view, so its sample can be unwound later, and by another thread.
 * The first lookup in a mapping has work to do: it opens and loads the file. A view that
 * `only_reads` leaves that undone and fails instead, so any number of threads can use such views at
 * once.
 */
#pragma once

#include "daemon/process/process_table.h"
#include "unwind/unwind.h"

struct process_view {
	struct process *process; /* NULL for the empty view */
	struct address_space *space;
	struct image *anonymous;
	uint64_t era;
	pid_t tid;

	bool only_reads;
	bool left_undone;   /* then, whether a lookup failed for that reason */
	bool was_unusual;   /* its walk did more than follow cached rules */
	bool timed_out;	    /* a file did not answer, so wait for no other */
	uint64_t started;   /* its walk, by CLOCK_MONOTONIC */
	uint64_t cpu_limit; /* of this thread's clock, once the walk has proved long */
};

/* Of @process as it is now, which may be NULL. Release it before the table is next swept. */
struct process_view process_view_take(struct process *process);
void process_view_release(struct process_view *view);

/* For struct unwind_input, whose context is the view. A region's owner is its struct image. */
bool process_find_region(void *view, uint64_t address, struct code_region *region);
bool process_is_code(void *view, uint64_t address);
bool process_read_code(void *view, uint64_t address, void *bytes, size_t size);
bool process_has_time(void *view);
