/* The process and the name of each thread that the kernel's records have mentioned. */
#pragma once

#include <sys/types.h>

#include "bpf/abi.h"
#include "daemon/base/intern.h"

struct spe_thread {
	pid_t pid; /* its own tid, until a record says otherwise */
	char name[COMM_SIZE];
	bool described; /* by a record or by /proc */
};

/*
 * Starts as zeros, apart from the setting. Nothing is forgotten, as a thread runs on for a while
 * after the record of its exit; its tid's next owner takes its place.
 */
struct spe_threads {
	bool live; /* /proc may be asked */
	struct intern tids;
	ARRAY(struct spe_thread) items;
};

void spe_threads_deinit(struct spe_threads *threads);

/* Both are valid until the next call. */
struct spe_thread *spe_threads_add(struct spe_threads *threads, pid_t pid, pid_t tid);
const struct spe_thread *spe_threads_find(struct spe_threads *threads, pid_t tid);

/* @name need not end within @size. */
void spe_thread_rename(struct spe_thread *thread, const char *name, size_t size);
