#include "daemon/sources/targets.h"

static int watch_by_id(const struct capture_options *options, struct live_processes *processes,
		       int (*add)(void *context, pid_t id), void *context)
{
	scoped_free struct pid_list ids = { 0 };
	int r = 0;

	/* The given ids go first, so that BPF follows children that start during the search. */
	array_for_each(id, &options->ids) {
		if (add && r == 0)
			r = add(context, *id);
		array_append(&ids, *id);
	}
	if (options->scope == SCOPE_PROCESSES && options->mode != CAPTURE_SNAPSHOT)
		procfs_add_descendants(&ids);
	array_for_each(id, &ids) {
		long pid =
			options->scope == SCOPE_THREADS ? procfs_status_number(*id, "Tgid") : *id;

		if (add && r == 0)
			r = add(context, *id);
		if (pid > 0)
			live_processes_read(processes, (pid_t)pid);
	}
	return r;
}

int targets_watch(const struct capture_options *options, struct live_processes *processes,
		  int (*add)(void *context, pid_t id), void *context)
{
	if (options->scope == SCOPE_PROCESSES || options->scope == SCOPE_THREADS)
		return watch_by_id(options, processes, add, context);
	if (options->scope == SCOPE_COMMAND) {
		process_table_get(&processes->table, options->ids.items[0]);
		return 0;
	}

	scoped_free struct pid_list pids = { 0 };

	/* Any process may be moved into a cgroup. */
	processes->watch_all = true;
	processes->images.pins_lazily = options->scope == SCOPE_CGROUP;
	procfs_list("/proc", &pids);
	array_for_each(pid, &pids)
		live_processes_read(processes, *pid);
	return 0;
}
