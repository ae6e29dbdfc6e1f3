/*
 * Runs the system calls that a user can make block for ever in a helper process.
 *
 * A path may lead into a file system that never answers, and reading a process's mappings or memory
 * waits for a lock that such a file system can hold. No signal ends that wait once a FUSE server
 * has read the request, and a process with a waiting thread cannot even exit. So a child process,
 * the I/O helper, makes those calls. If it blocks for too long, it is abandoned and another starts.
 *
 * The helper is this program executed again with the same privileges, so its answers are trusted.
 */
#pragma once

#include <sys/types.h>

#include "daemon/os/channel.h"

/* A program that calls io_helper_start() must run io_helper_main() for this first argument. */
#define IO_HELPER_COMMAND "io-helper"

int io_helper_main(int argc, char **argv);

/* Starts the helper. Until this is called, requests run in the calling process. */
int io_helper_start(void);

/* The task and user for whom a request is made. Abandoned helpers are limited for each. */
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

/*
 * A function that runs in the helper. It sees copies of the request's argument and descriptor, and
 * none of the caller's other memory. @argument is aligned to 8 bytes.
 */
typedef void io_function(const void *argument, int fd, struct io_answer *answer);

/*
 * Adds @function to the table of those that the helper may call. A message names its function by an
 * index into that table, so no message can make the helper, which is root, run any other code.
 */
#define IO_FUNCTION_REGISTER(function)                                                             \
	static io_function *const function##_entry                                                 \
		__attribute__((used, section("io_functions"))) = function

struct io_argument {
	const void *data;
	size_t size;
};

#define IO_ARGUMENT(object) ((struct io_argument){ &(object), sizeof(object) })

struct io_request {
	io_function *function; /* registered with IO_FUNCTION_REGISTER() */
	struct io_argument argument;
	int fd; /* or -1 */

	struct io_client client;
	uint64_t device; /* of the file system that the function accesses; 0 if unknown */
	/* If set, an answer that comes too late is kept for the next request that is equal. */
	bool accepts_late_answer;
};

/* Returns whether an answer came in time. A later try may get one. Any thread may call this. */
bool io_request_run(const struct io_request *request, struct io_answer *answer);

/* Returns the pid of the current helper, or 0. */
pid_t io_helper_pid(void);

/* Kills the abandoned helpers that are no longer of use, and reaps those that have exited. */
void io_helper_sweep(void);
