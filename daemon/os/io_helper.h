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

/* A program that calls io_helper_start() must run io_helper_main() if this is its first argument.
 */
#define IO_HELPER_COMMAND "io-helper"

int io_helper_main(int argc, char **argv);

/* Until this is called, errands run in the calling process. */
int io_helper_start(void);

/* On whose behalf: see is_refused(). */
struct io_client {
	pid_t tid; /* 0 if there is none */
	uid_t user;
};

struct io_answer {
	struct bytes bytes;
	int fd;
};

#define scoped_answer(name) scoped(io_answer_drop) struct io_answer name = { .fd = -1 }

static inline void io_answer_drop(struct io_answer *answer)
{
	free(answer->bytes.items);
	fd_drop(&answer->fd);
}

/* It sees copies of an errand's request and descriptor, and nothing else. @request is aligned. */
typedef void io_function(const void *request, int fd, struct io_answer *answer);

/*
 * Adds the function @work to the table of those that a runner may call. A message names its work by
 * an index in that table, so no message can make the runner, which is root, run any other code.
 */
#define IO_FUNCTION_REGISTER(work)                                                                 \
	static io_function *const work##_entry __attribute__((used, section("io_functions"))) = work

struct io_request {
	io_function *work; /* registered with IO_FUNCTION_REGISTER() */
	struct span request;
	int fd; /* or -1 */

	struct io_client client;
	uint64_t device; /* the file system that it turns to; 0 if unknown */
	bool keeps;	 /* a late answer is still good, for an equal request */
};

#define REQUEST(object) ((struct span){ (const uint8_t *)&(object), sizeof(object), 0 })

/* False if there is no answer in time; a later try may get one. Any thread may call it. */
bool io_request_run(const struct io_request *errand, struct io_answer *answer);

/* The pid of the present one, or 0. */
pid_t io_helper_pid(void);

/* Ends the runners that were left behind long ago, as far as they can be ended. */
void io_helper_sweep(void);
