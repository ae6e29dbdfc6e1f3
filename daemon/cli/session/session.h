/*
 * A session is one run of `record` or `spe record`. It starts the workload, drains a source of
 * samples into a window until there is a reason to stop, saves the profile, and works out the exit
 * status.
 */
#pragma once

#include "daemon/cli/session/session_options.h"
#include "daemon/cli/session/target_watch.h"
#include "daemon/cli/session/workload.h"
#include "daemon/os/output_file.h"
#include "daemon/profile/profile.h"
#include "daemon/record/pipeline.h"

/* The hooks are called only while sampling, and @elapsed counts from its start. */
struct session_hooks {
	void *context;
	void (*after_drain)(void *context, uint64_t elapsed); /* may be NULL */
	void (*show_progress)(void *context, uint64_t elapsed);
};

struct session {
	const struct session_options *options;
	struct output_file output;
	struct workload workload;
	struct target_watch watch;
	struct pipeline *pipeline;
	struct window window;
	uint64_t started; /* when sampling started; 0 until then */
	int signals;
	int stop_signal;     /* the signal that ended the session, or 0 */
	bool time_is_up;     /* --duration ended the session while the command still ran */
	size_t left_running; /* processes that the command left behind */
};

#define SESSION_INIT                                                                               \
	{                                                                                          \
		.output = { .folder = -1, .stream = -1 }, .signals = -1                            \
	}

/* Blocks SIGINT, SIGTERM, SIGCHLD and, if @takes_hangup, SIGHUP. Returns a signalfd for them. */
int signals_open(bool takes_hangup);

/* Gives this process the limits, the priority, the /proc and the I/O helper that sampling needs. */
int sampling_process_prepare(void);

/*
 * Forks the command, which waits for session_run(), and checks the targets and the output. Adds the
 * command's pid to @options, which must outlive the session.
 */
int session_open(struct session *session, struct session_options *options);
void session_close(struct session *session);

/* Opens the session's pipeline and window. Takes @source, even if it fails. */
int session_set_source(struct session *session, struct source *source,
		       const struct pipeline_options *options);

/*
 * Keeps the target away from one more @output. It refuses a file that the target uses. If @output
 * is unspool's stdout, it sends the command's stdout to stderr.
 */
int session_claim_output(struct session *session, const struct output_file *output);

/*
 * Samples until there is a reason to stop. It fails only if the command cannot run, and then
 * `workload.exit_status` holds the status to exit with.
 */
int session_run(struct session *session, const struct session_hooks *hooks);

#define SESSION_KEPT_EARLIER 1

/*
 * Notes in the profile where it comes from, and writes it, without losing an earlier one to a
 * session that went wrong. Returns 0, an error, or SESSION_KEPT_EARLIER after logging why the
 * earlier file stays.
 */
int session_save(struct session *session, struct profile *profile);

/* Waits for the command, and returns the status to exit with. Call it before printing a summary. */
int session_finish(struct session *session);
