/*
 * The workload is the command that a session runs. It is forked before anything else is set up, so
 * that it inherits none of unspool's limits, priority or signal mask. The child then waits, and
 * executes the command only when sampling is ready.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct workload {
	pid_t pid;   /* 0 if there is no command, or it has been reaped */
	int channel; /* the socket that the child waits on */
	const char *name;
	bool prints_to_stderr; /* sends its stdout to stderr; set this before workload_release() */

	/* These are set when the command is reaped. */
	int exit_status;   /* 128 + N for signal N */
	uint64_t cpu_time; /* includes the children that the command waited for */
};

/* Forks the child. @user is a name or a number, or NULL to keep the current user. */
int workload_prepare(struct workload *workload, char **command, const char *user);

/* Lets the command run. If it cannot, `exit_status` holds the status that a shell would give. */
int workload_release(struct workload *workload);

/* Reaps the command if it ends within @timeout nanoseconds. Returns whether it has ended. */
bool workload_wait(struct workload *workload, uint64_t timeout);

/* If the workload was never released, its child exits without running the command. */
void workload_deinit(struct workload *workload);
