/*
 * Errands: the calls that a user can make last for ever.
 *
 * A path may lead into a file system that never answers, and reading a process's mappings or memory
 * waits for a lock that such a file system can hold. No signal ends that wait once a FUSE server
 * has read the request, and a process with a waiting thread cannot even exit. So a child, the
 * runner, makes those calls. If it sleeps for too long, we leave it behind and start another.
 *
 * The runner is this program executed afresh, with our privileges, and we trust its answers.
 */
#pragma once

#include <sys/types.h>

#include "daemon/os/channel.h"

/* A program that calls errands_delegate() must run errand_main() if this is its first argument. */
#define ERRAND_COMMAND "run-errands"

int errand_main(int argc, char **argv);

/* Until this is called, errands run in the calling process. Logs why it fails. */
int errands_delegate(void);

/* On whose behalf: see is_refused(). */
struct errand_client {
	pid_t tid; /* 0 if there is none */
	uid_t user;
};

struct errand_answer {
	struct bytes bytes;
	int fd;
};

#define scoped_answer(name) scoped(errand_answer_drop) struct errand_answer name = { .fd = -1 }

static inline void errand_answer_drop(struct errand_answer *answer)
{
	free(answer->bytes.items);
	fd_drop(&answer->fd);
}

/* It sees copies of an errand's request and descriptor, and nothing else. @request is aligned. */
typedef void errand_work(const void *request, int fd, struct errand_answer *answer);

/*
 * Adds the function @work to the table of those that a runner may call. A message names its work by
 * an index in that table, so no message can make the runner, which is root, run any other code.
 */
#define ERRAND_REGISTER(work)                                                                      \
	static errand_work *const work##_entry __attribute__((used, section("errand_works"))) = work

struct errand {
	errand_work *work; /* registered with ERRAND_REGISTER() */
	struct span request;
	int fd; /* or -1 */

	struct errand_client client;
	uint64_t device; /* the file system that it turns to; 0 if unknown */
	bool keeps;	 /* a late answer is still good, for an equal request */
};

#define REQUEST(object) ((struct span){ (const uint8_t *)&(object), sizeof(object), 0 })

/* False if there is no answer in time; a later try may get one. Any thread may call it. */
bool errand_run(const struct errand *errand, struct errand_answer *answer);

/* The pid of the present one, or 0. */
pid_t errands_runner(void);

/* Ends the runners that were left behind long ago, as far as they can be ended. */
void errands_sweep(void);
