/*
 * The processes and threads of a trace, as the labels of a profile's records give them.
 *
 * Viewers know a task by its id and give it one name. A task that had several names, through exec
 * or prctl, gets the one under which it weighs most. Records without ids are grouped by their
 * names, and get ids above all that Linux gives out.
 */
#pragma once

#include "daemon/profile/profile.h"

struct trace_task {
	uint32_t id;
	const char *name; /* valid while the profile is unchanged, and never empty */
	uint32_t process; /* of a thread: an index in `processes` */
	double weight;	  /* the sum of the absolute values, without the sleeps of idle threads */
};

struct trace_tasks {
	ARRAY(struct trace_task) processes, threads; /* both in order of pid, and then of tid */
	uint32_t *thread_of_label_set;
};

/*
 * Weighs the tasks by the sample type @type. The two sides of a difference have no tasks in common,
 * so all of its records go to one thread.
 */
struct trace_tasks trace_tasks_make(const struct profile *profile, size_t type);
void trace_tasks_deinit(struct trace_tasks *tasks);

bool trace_is_difference(const struct profile *profile);
