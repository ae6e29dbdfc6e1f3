/*
 * The command that we run. It is forked before anything else is set up, so that it inherits none of
 * our limits, priority or signal mask, and then waits until we are ready to sample it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts as zeros. */
struct workload {
	pid_t pid; /* 0 if there is none, or it has been reaped */
	int channel;
	const char *name;
	bool prints_to_stderr; /* its stdout is our stderr; set this before it is released */

	/* Set once it is reaped. */
	int exit_status;   /* 128 + N for signal N */
	uint64_t cpu_time; /* with that of the children which it waited for */
};

/* @user is a name or a number, or NULL for ours. */
int workload_prepare(struct workload *workload, char **command, const char *user);

/* Lets the command run. If it cannot, `exit_status` holds the status that a shell would give. */
int workload_release(struct workload *workload);

/* Reaps it if it ends within @timeout nanoseconds. Returns whether it has ended. */
bool workload_wait(struct workload *workload, uint64_t timeout);

/* A workload that was never released exits without running the command. */
void workload_deinit(struct workload *workload);
