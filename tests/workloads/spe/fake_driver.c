/* See fake_pmu.h. This handles the events of any dynamic PMU, and passes all else to the kernel. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fake_pmu.h"

#define MAX_FDS 4096
#define NEXT(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

static struct fake_pmu *pmus[MAX_FDS];

static struct fake_pmu *pmu_of(int fd)
{
	return fd >= 0 && fd < MAX_FDS ? pmus[fd] : NULL;
}

static int event_open(const struct perf_event_attr *attribute, int pid, int cpu, long flags)
{
	const char *folder = getenv(FAKE_FOLDER_VARIABLE), *error = getenv("FAKE_SPE_ERRNO");
	char path[4096], draft[4096];

	if (error) {
		errno = (int)strtol(error, NULL, 10);
		return -1;
	}
	snprintf(path, sizeof(path), "%s/offline%d", folder, cpu);
	if (!access(path, F_OK)) {
		errno = ENODEV;
		return -1;
	}
	snprintf(path, sizeof(path), "%s/request%d", folder, cpu);

	FILE *request = fopen(path, "we");

	fwrite((long[]){ pid, flags }, sizeof(long), 2, request);
	fwrite(attribute, sizeof(*attribute), 1, request);
	fclose(request);

	snprintf(draft, sizeof(draft), "%s/draft", folder);
	snprintf(path, sizeof(path), "%s/cpu%d", folder, cpu);

	int fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0 || fd >= MAX_FDS || ftruncate(fd, FAKE_FILE_SIZE) < 0)
		abort();
	pmus[fd] = mmap(NULL, sizeof(struct fake_pmu), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	pmus[fd]->page.data_offset = getpagesize();
	pmus[fd]->page.data_size = 512 << 10;
	rename(draft, path);
	return fd;
}

long syscall(long __sysno, ...)
{
	va_list list;
	long a[6];

	va_start(list, __sysno);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);

	const struct perf_event_attr *attribute = (const void *)a[0];

	if (__sysno == SYS_perf_event_open && attribute->type >= PERF_TYPE_MAX)
		return event_open(attribute, (int)a[1], (int)a[2], a[4]);
	return NEXT(syscall)(__sysno, a[0], a[1], a[2], a[3], a[4], a[5]);
}

int ioctl(int fd, unsigned long request, ...)
{
	struct fake_pmu *pmu = pmu_of(fd);
	va_list list;

	va_start(list, request);

	void *argument = va_arg(list, void *);

	va_end(list);
	if (!pmu)
		return NEXT(ioctl)(fd, request, argument);
	flock(fd, LOCK_EX);
	pmu->enabled = request == PERF_EVENT_IOC_ENABLE;
	if (!pmu->enabled)
		pmu->page.aux_head = pmu->written;
	return flock(fd, LOCK_UN);
}

int close(int fd)
{
	if (pmu_of(fd))
		pmus[fd] = NULL;
	return NEXT(close)(fd);
}

int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	return pmu_of(fd) ? 0 : NEXT(epoll_ctl)(epfd, op, fd, event);
}
