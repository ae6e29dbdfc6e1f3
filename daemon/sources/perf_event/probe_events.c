#include "daemon/sources/perf_event/probe_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include "daemon/os/sysctl.h"

#define PMU_TYPE_PATH(name) "/sys/bus/event_source/devices/" name "/type"
/* kernel/events/core.c: PERF_UPROBE_REF_CTR_OFFSET_SHIFT */
#define SEMAPHORE_SHIFT 32

/* An event of all processes needs some CPU, but its program runs on every one. */
static int event_open(struct perf_event_attr attribute, pid_t pid)
{
	if (!attribute.type)
		return -EOPNOTSUPP;
	attribute.size = sizeof(attribute);
	attribute.disabled = true;

	long fd = syscall(SYS_perf_event_open, &attribute, pid, pid < 0 ? sched_getcpu() : -1, -1,
			  PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

int tracepoint_event_open(uint64_t id)
{
	return event_open((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id },
			  -1);
}

int kprobe_event_open(const char *function)
{
	return event_open(
		(struct perf_event_attr){ .type = sysctl_number(PMU_TYPE_PATH("kprobe"), 0),
					  .kprobe_func = (uintptr_t)function },
		-1);
}

int uprobe_event_open(int file, uint64_t offset, uint64_t semaphore, pid_t pid)
{
	scoped_free char *path = string_format("/proc/self/fd/%d", file);

	return event_open(
		(struct perf_event_attr){ .type = sysctl_number(PMU_TYPE_PATH("uprobe"), 0),
					  .config = semaphore << SEMAPHORE_SHIFT,
					  .uprobe_path = (uintptr_t)path,
					  .probe_offset = offset },
		pid);
}
