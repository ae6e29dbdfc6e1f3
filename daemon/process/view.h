/*
 * A snapshot of a process at the time of one sample, and the lookup of code in that snapshot.
 *
 * Later events do not change a view, so its sample can be unwound later, and by another thread.
 * The first lookup in a mapping opens and loads the file, which changes shared state. A view that
 * `only_reads` fails such a lookup instead, so any number of threads can use such views at once.
 */
#pragma once

#include "daemon/process/process_table.h"
#include "unwind/unwind.h"

struct process_view {
	struct process_table *table;
	struct process *process; /* NULL for the empty view */
	struct address_space *space;
	struct image *anonymous;
	struct process_attachment *runtime;
	uint64_t generation; /* of the process, when the view was taken */
	pid_t tid;
	uint64_t time; /* of the sample; set it before the walk */

	/* The last interpreter that a lookup has found, and the bias of its file. */
	struct interpreter *interpreter;
	uint64_t interpreter_bias;
	bool has_unknown; /* a virtual machine has added a frame such as [unknown java] */
	bool was_late;	  /* an earlier walk might have avoided that */

	bool only_reads;
	bool left_undone;   /* a lookup failed because the view `only_reads` */
	bool was_unusual;   /* the walk did more than follow cached rules */
	bool timed_out;	    /* one file did not answer, so this walk waits for no other */
	uint64_t started;   /* when the walk began, by CLOCK_MONOTONIC */
	uint64_t cpu_limit; /* by this thread's CPU clock; set once the walk has proved long */
};

/* @process may be NULL. Release the view before any process is removed from @table. */
struct process_view process_view_take(struct process_table *table, struct process *process);
void process_view_release(struct process_view *view);

/*
 * The callbacks of struct unwind_input, whose context is the view. The owner of a region is its
 * struct image.
 */
bool process_find_region(void *context, uint64_t address, struct code_region *region);
bool process_is_code(void *context, uint64_t address);
bool process_read_code(void *context, uint64_t address, void *bytes, size_t size);
struct published_code process_published_code(void *context, uint64_t address);
bool process_generated_row(void *context, uint64_t address, struct row *row);
bool process_has_time(void *context);
