#include "daemon/sources/perf_data/threads.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/os/procfs.h"

void spe_threads_deinit(struct spe_threads *threads)
{
	intern_deinit(&threads->tids);
	free(threads->items.items);
}

static struct spe_thread *thread_get(struct spe_threads *threads, pid_t tid)
{
	uint32_t id = intern_add(&threads->tids, &tid, sizeof(tid));

	if (id == threads->items.count)
		array_append(&threads->items, (struct spe_thread){ .pid = tid });
	return &threads->items.items[id];
}

struct spe_thread *spe_threads_add(struct spe_threads *threads, pid_t pid, pid_t tid)
{
	struct spe_thread *thread = thread_get(threads, tid);

	if (pid >= 0)
		thread->pid = pid;
	return thread;
}

void spe_thread_rename(struct spe_thread *thread, const char *name, size_t size)
{
	memset(thread->name, 0, sizeof(thread->name));
	memcpy(thread->name, name, strnlen(name, MIN(size, sizeof(thread->name) - 1)));
	thread->described = true;
}

static void thread_read(struct spe_thread *thread, pid_t tid)
{
	scoped_free char *path = string_format("/proc/%d/comm", tid);
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
	long pid = procfs_status_number(tid, "Tgid");
	char name[COMM_SIZE];
	ssize_t size = fd < 0 ? 0 : read(fd, name, sizeof(name));

	spe_thread_rename(thread, name, size > 0 ? size - 1 : 0); /* less the newline */
	if (pid > 0)
		thread->pid = (pid_t)pid;
}

const struct spe_thread *spe_threads_find(struct spe_threads *threads, pid_t tid)
{
	struct spe_thread *thread = thread_get(threads, tid);

	if (!thread->described && !tid)
		spe_thread_rename(thread, "swapper", COMM_SIZE);
	else if (!thread->described && threads->live && tid > 0)
		thread_read(thread, tid);
	return thread;
}
