#include "daemon/sources/perf_data/threads.h"

#include <string.h>
#include <sys/param.h>

void thread_table_deinit(struct thread_table *threads)
{
	intern_deinit(&threads->tids);
	free(threads->items.items);
}

struct thread *thread_table_get(struct thread_table *threads, pid_t tid)
{
	uint32_t id = intern_add(&threads->tids, &tid, sizeof(tid));

	if (id == threads->items.count)
		array_append(&threads->items, (struct thread){ .pid = tid });
	return &threads->items.items[id];
}

void thread_rename(struct thread *thread, const char *name, size_t size)
{
	memset(thread->name, 0, sizeof(thread->name));
	memcpy(thread->name, name, strnlen(name, MIN(size, sizeof(thread->name) - 1)));
	thread->described = true;
}

const struct thread *thread_table_describe(struct thread_table *threads, pid_t tid)
{
	struct thread *thread = thread_table_get(threads, tid);

	if (!thread->described && !tid)
		thread_rename(thread, "swapper", COMM_SIZE);
	else if (!thread->described && threads->describe && tid > 0)
		threads->describe(thread, tid);
	return thread;
}

static struct thread *thread_add(struct thread_table *threads, pid_t pid, pid_t tid)
{
	struct thread *thread = thread_table_get(threads, tid);

	if (pid >= 0)
		thread->pid = pid;
	return thread;
}

static void fork_apply(struct thread_table *threads, const struct task_record *record)
{
	struct cursor body = task_record_body(record);
	pid_t pid = (pid_t)cursor_uint(&body, 4);

	cursor_take(&body, 4); /* the parent's pid */

	pid_t tid = (pid_t)cursor_uint(&body, 4), parent_tid = (pid_t)cursor_uint(&body, 4);

	if (body.failed)
		return;

	struct thread parent = *thread_table_describe(threads, parent_tid);
	struct thread *thread = thread_add(threads, pid, tid);

	thread->is_in_exec = false;
	if (!is_synthetic_fork(record))
		thread_rename(thread, parent.name, sizeof(parent.name));
}

void thread_table_apply(struct thread_table *threads, const struct task_record *record)
{
	uint32_t type = record->header.type;

	if (type == PERF_RECORD_FORK)
		fork_apply(threads, record);
	if (type != PERF_RECORD_COMM && type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2)
		return;

	struct cursor body = task_record_body(record);
	pid_t pid = (pid_t)cursor_uint(&body, 4), tid = (pid_t)cursor_uint(&body, 4);

	if (body.failed)
		return;

	struct thread *thread = thread_add(threads, pid, tid);

	if (type != PERF_RECORD_COMM)
		return;
	thread_rename(thread, (const char *)body.data + body.pos, cursor_left(&body));
	thread->is_in_exec |= !!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
}
