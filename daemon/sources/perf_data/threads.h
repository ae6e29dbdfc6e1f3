/* The process and the name of each thread that the kernel's records have mentioned. */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/intern.h"
#include "daemon/sources/perf_data/task_record.h"

struct thread {
	pid_t pid; /* its own tid, until a record says otherwise */
	char name[COMM_SIZE];
	/* The thread has left its old program, and its registers may still be that program's. */
	bool is_in_exec;
	bool described; /* its name has been set, or looked for */
};

/*
 * Starts as zeros, apart from `describe`. No thread is ever removed, because a thread runs on for a
 * while after the record of its exit. The next thread with the same tid replaces it.
 */
struct thread_table {
	/* Fills in a thread that no record has named. May be NULL. */
	void (*describe)(struct thread *thread, pid_t tid);
	struct intern tids;
	ARRAY(struct thread) items;
};

void thread_table_deinit(struct thread_table *threads);

/* Takes the ids and names from a fork, a change of name or a mapping. Ignores other records. */
void thread_table_apply(struct thread_table *threads, const struct task_record *record);

/* Both add the thread if it is new, and return a pointer that is valid until the next call. */
struct thread *thread_table_get(struct thread_table *threads, pid_t tid);
const struct thread *thread_table_describe(struct thread_table *threads, pid_t tid);

/* @name need not end within @size. */
void thread_rename(struct thread *thread, const char *name, size_t size);
