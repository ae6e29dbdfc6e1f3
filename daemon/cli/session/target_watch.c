#include "daemon/cli/session/target_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>

#include "daemon/base/log.h"
#include "daemon/os/capabilities.h"

static int process_open(pid_t pid)
{
	int fd = pidfd_open(pid, 0);

	if (fd >= 0)
		return fd;

	long owner = procfs_status_number(pid, "Tgid");

	if (owner > 0 && owner != pid)
		return error_set(EINVAL, "%d is a thread of process %ld; use -t %d, or -p %ld", pid,
				 owner, pid, owner);
	return error_set(ESRCH, "there is no process %d; find its id with `pgrep -l NAME`", pid);
}

/* A thread can have a pidfd only since Linux 6.9, so its stat file is kept open instead. */
static int thread_open(pid_t tid)
{
	scoped_free char *path = string_format("/proc/%d/task/%d/stat", tid, tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 ? fd
		       : error_set(ESRCH, "there is no thread %d; find its id with `ps -L -p PID`",
				   tid);
}

static bool is_of_other_user(pid_t id)
{
	return !capability_is_held(CAP_SYS_PTRACE) && task_user(id, geteuid()) != geteuid();
}

int target_watch_open(struct target_watch *watch, const struct pid_list *ids, bool threads)
{
	pid_t foreign = 0;

	watch->threads = threads;
	array_for_each(id, ids) {
		int fd = watch->threads ? thread_open(*id) : process_open(*id);

		if (fd < 0)
			return fd;
		array_append(&watch->fds, fd);
		if (!foreign && is_of_other_user(*id))
			foreign = *id;
	}
	if (foreign)
		log_warning(
			"%d belongs to another user, so its stacks may be cut short; run as root (with sudo), or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
			foreign);
	return 0;
}

void target_watch_deinit(struct target_watch *watch)
{
	array_for_each(fd, &watch->fds)
		close(*fd);
	free(watch->fds.items);
}

static bool has_ended(const struct target_watch *watch, int fd)
{
	char line[128] = "";

	if (!watch->threads)
		return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
	if (pread(fd, line, sizeof(line) - 1, 0) <= 0)
		return true;

	/* The line is "TID (NAME) STATE ...", and the name may have brackets of its own. */
	const char *name_end = strrchr(line, ')');

	return name_end && (name_end[2] == 'Z' || name_end[2] == 'X');
}

bool target_watch_all_ended(struct target_watch *watch)
{
	while (watch->fds.count && has_ended(watch, watch->fds.items[watch->fds.count - 1]))
		close(watch->fds.items[--watch->fds.count]);
	return !watch->fds.count;
}
