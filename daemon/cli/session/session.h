/*
 * The life cycle of a command that records: it starts the workload, samples until there is a reason
 * to stop, and ends with the right status. What does the sampling is up to the command.
 */
#pragma once

#include "daemon/cli/record/record_options.h"
#include "daemon/cli/session/target_watch.h"
#include "daemon/cli/session/workload.h"
#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"

/* As the pipeline's functions of these names. */
struct recorder {
	void *self;
	int fd;
	void (*start)(void *self);
	void (*drain)(void *self);
	void (*stop)(void *self);
	size_t (*count_running)(void *self);
	void (*show_progress)(void *self, uint64_t elapsed);
};

struct session {
	struct record_options options;
	struct output_file output;
	struct workload workload;
	struct target_watch watch;
	int signals;
	int stop_signal; /* what ended the run early, if a signal did */
	bool time_is_up;
	size_t left_running; /* by the command */
};

#define RECORDING_INIT                                                                             \
	{                                                                                          \
		.output = { .folder = -1, .stream = -1 }, .signals = -1                            \
	}

/* Sets the limits, the priority and the /proc that any process which samples needs. */
int sampling_process_prepare(void);

/* With the options parsed: forks the command, which waits, and checks the targets and the output.
 */
int session_open(struct session *recording);
void session_close(struct session *recording);

/*
 * Keeps the target and one more output apart: refuses a file that the target uses, and if the
 * output is our stdout, sends the command's to stderr.
 */
int session_claim_output(struct session *recording, const struct output_file *output);

/* Returns 0 once it has stopped; or, after a message, the status for a command that cannot run. */
int session_run(struct session *recording, const struct recorder *recorder);

/*
 * Writes the profile, without losing an earlier one to a run that went wrong. Returns 1, after a
 * message, if it has left the earlier file in place.
 */
int session_save(struct session *recording, const struct profile *profile);

/* Waits for the command, and returns the status to exit with. Call it before printing a summary. */
int session_finish(struct session *recording);
