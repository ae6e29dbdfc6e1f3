#include "daemon/cli/session/session.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "daemon/base/log.h"
#include "daemon/cli/output/output_checks.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/cli/output/profile_save.h"
#include "daemon/cli/session/target_files.h"
#include "daemon/os/capabilities.h"
#include "daemon/os/io_helper.h"
#include "daemon/os/paths.h"
#include "daemon/process/event.h"
#include "daemon/profile/origin.h"
#include "daemon/symbols/debug_dirs.h"

#define PROGRESS_INTERVAL (SECOND / 4)
/* After a signal, the command has this long to end. Then unspool exits and leaves it running. */
#define EXIT_TIMEOUT (5 * SECOND)
/* A command that fails before it has used this much CPU time has probably been mistyped. */
#define EARLY_FAILURE_CPU_TIME (SECOND / 2)
/*
 * unspool runs at a higher priority than the programs that it samples. If it wakes late, the ring
 * overflows, and short-lived processes are gone before their files can be opened.
 */
#define NICENESS (-10)

void session_close(struct session *session)
{
	pipeline_close(session->pipeline);
	window_deinit(&session->window);
	fd_drop(&session->signals);
	target_watch_deinit(&session->watch);
	workload_deinit(&session->workload);
	output_file_close(&session->output);
}

int sampling_process_prepare(void)
{
	open_file_limit_raise();
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	/* A core dump would put other programs' stacks on the disk. */
	prctl(PR_SET_DUMPABLE, 0);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	int r = procfs_ensure_own();

	return r < 0 ? r : io_helper_start();
}

int signals_open(bool takes_hangup)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	if (takes_hangup)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd >= 0 ? fd : error_set(errno, "cannot wait for signals: %m; raise `ulimit -n`");
}

int session_claim_output(struct session *session, const struct output_file *output)
{
	session->workload.prints_to_stderr |= output_file_shares(output, STDOUT_FILENO);
	return target_files_check(output, session->options);
}

static int output_open(struct session *session)
{
	struct output_file *output = &session->output;
	const char *path = session->options->output;
	int r = output_check_format(path);

	if (r < 0)
		return r;
	r = output_file_open(output, path, "-o");
	if (r < 0)
		return r;
	r = output_check_stream(output);
	if (r < 0)
		return r;
	return session_claim_output(session, output);
}

int session_open(struct session *session, struct session_options *options)
{
	struct sigaction hangup;
	int r;

	session->options = options;
	/* The command is forked first, so that it inherits nothing of what follows. */
	if (options->command) {
		r = workload_prepare(&session->workload, options->command, options->user);
		if (r < 0)
			return r;
	}
	/* Under nohup, SIGHUP is ignored from the start, and it stays ignored. */
	sigaction(SIGHUP, NULL, &hangup);
	session->signals = signals_open(hangup.sa_handler != SIG_IGN);
	if (session->signals < 0)
		return session->signals;
	r = sampling_process_prepare();
	if (r < 0)
		return r;
	r = output_open(session);
	if (r < 0)
		return r;
	r = target_watch_open(&session->watch, &options->capture.ids,
			      options->capture.scope == SCOPE_THREADS);
	if (r < 0)
		return r;
	if ((options->capture.scope == SCOPE_ALL || options->capture.scope == SCOPE_CGROUP) &&
	    !capability_is_held(CAP_SYS_PTRACE))
		log_warning(
			"the stacks of other users' processes may be cut short; run as root (with sudo), or add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	if (options->command)
		array_append(&options->capture.ids, session->workload.pid);
	return 0;
}

int session_set_source(struct session *session, struct source *source,
		       const struct pipeline_options *options)
{
	window_init(&session->window);
	return pipeline_open(source, options, &session->pipeline);
}

static void sampling_start(struct session *session)
{
	session->started = monotonic_now();
	session->window.start = session->started - task_clock_offset(0);
	session->window.date = clock_now(CLOCK_REALTIME);
	pipeline_add_window(session->pipeline, &session->window);
	pipeline_start(session->pipeline);
}

static void sampling_stop(struct session *session)
{
	session->window.duration = session->started ? monotonic_now() - session->started : 0;
	pipeline_stop(session->pipeline);
	session->window.counts = pipeline_counts(session->pipeline);
}

static void signals_read(struct session *session)
{
	struct signalfd_siginfo info;

	while (read(session->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD) {
			workload_wait(&session->workload, 0);
			continue;
		}
		session->stop_signal = (int)info.ssi_signo;
		/* Pass the signal on, unless it is Ctrl-C, which the command has had too. */
		if (session->workload.pid &&
		    (info.ssi_code != SI_KERNEL || info.ssi_signo != SIGINT))
			kill(session->workload.pid, session->stop_signal);
	}
}

static bool target_has_ended(struct session *session)
{
	enum scope scope = session->options->capture.scope;

	if (scope == SCOPE_ALL || scope == SCOPE_CGROUP || session->workload.pid ||
	    !target_watch_all_ended(&session->watch))
		return false;
	/* With --duration, sampling goes on while the target has children, such as a daemon. */
	return !session->options->duration || scope == SCOPE_THREADS ||
	       !pipeline_count_running(session->pipeline);
}

static void session_loop(struct session *session, const struct session_hooks *hooks)
{
	const struct session_options *options = session->options;
	struct pollfd fds[] = {
		{ .fd = pipeline_fd(session->pipeline), .events = POLLIN },
		{ .fd = session->signals, .events = POLLIN },
	};
	uint64_t now = monotonic_now(), start = now + options->delay;
	uint64_t end = options->duration ? start + options->duration : UINT64_MAX;
	uint64_t next_progress = isatty(STDERR_FILENO) ? start + PROGRESS_INTERVAL : UINT64_MAX;

	while (!session->stop_signal && !target_has_ended(session) && now < end) {
		uint64_t wait = MIN(pipeline_tick(session->pipeline, PIPELINE_TICK),
				    (session->started ? end : start) - now);
		int ready = ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){ .tv_nsec = (long)wait },
				  NULL);

		if (fds[1].revents)
			signals_read(session);
		if (ready || !pipeline_may_rest(session->pipeline))
			pipeline_drain(session->pipeline);

		now = monotonic_now();
		if (session->started && hooks->after_drain)
			hooks->after_drain(hooks->context, now - session->started);
		if (!session->started && now >= start)
			sampling_start(session);
		if (now >= next_progress) {
			hooks->show_progress(hooks->context, now - start);
			next_progress = now + PROGRESS_INTERVAL;
		}
	}
	sampling_stop(session);
	log_progress(NULL);

	session->time_is_up = session->workload.pid && !session->stop_signal;
	if (session->time_is_up)
		kill(session->workload.pid, SIGTERM);
}

int session_run(struct session *session, const struct session_hooks *hooks)
{
	const struct session_options *options = session->options;

	if (!options->delay)
		sampling_start(session);

	int r = options->command ? workload_release(&session->workload) : 0;

	if (r < 0)
		return r;
	session_loop(session, hooks);
	if (options->command && !session->workload.pid && !options->duration)
		session->left_running = pipeline_count_running(session->pipeline);
	return 0;
}

/* `python3 typo.py` is such a command. It still has samples, from the interpreter's start. */
static bool command_failed_at_once(const struct session *session)
{
	const struct workload *workload = &session->workload;

	return workload->exit_status && !session->stop_signal && !session->time_is_up &&
	       workload->cpu_time < EARLY_FAILURE_CPU_TIME;
}

static void earlier_kept_log(const struct session *session, const struct profile *profile)
{
	scoped_free char *rescued = profile_sample_count(profile) ? profile_rescue(profile) : NULL;

	log_message(0, "%s failed at once, with status %d, so the earlier %s is kept%s%s",
		    session->workload.name, session->workload.exit_status, session->options->output,
		    rescued ? "; this run's profile is in " : "", rescued ?: "");
}

static int output_replace(struct session *session, const struct profile *profile)
{
	const struct output_file *output = &session->output;
	bool failed = command_failed_at_once(session);
	int64_t count = profile_sample_count(profile);
	struct stat file;

	if ((count && !failed) || !output->name || !output_file_stat(output, &file) ||
	    !file.st_size)
		return profile_save(output, profile);

	scoped(profile_drop) struct profile *earlier = failed ? earlier_profile_read(output) : NULL;

	/*
	 * Keep the earlier file, unless it is a profile with under twice as many samples. That one
	 * is probably from the same short command, which the user means to profile although it
	 * fails.
	 */
	if (failed && (!earlier || profile_sample_count(earlier) / 2 >= MAX(count, 1))) {
		earlier_kept_log(session, profile);
		return SESSION_KEPT_EARLIER;
	}

	/*
	 * Even an empty profile replaces the earlier one, because a script that sees no failure
	 * would take the earlier one for the new result. So the earlier file is copied away first.
	 */
	int r = count ? 0 : earlier_file_rescue(output);

	return r < 0 ? r : profile_save(output, profile);
}

int session_save(struct session *session, struct profile *profile)
{
	const struct session_options *options = session->options;

	debug_dirs_warn_unused(options->naming.debug_dirs);
	profile_add_origin(profile, options->command ?: options->own_command);
	return output_replace(session, profile);
}

int session_finish(struct session *session)
{
	struct workload *workload = &session->workload;

	if (!workload_wait(workload, EXIT_TIMEOUT)) {
		log_warning("%s has not ended, and runs on as process %d", workload->name,
			    workload->pid);
		return session->time_is_up ? 0 : 128 + session->stop_signal;
	}
	if (session->left_running)
		log_warning(
			"the command left %zu processes running; with -d SECONDS, recording would go on with them",
			session->left_running);
	return session->time_is_up ? 0 : workload->exit_status;
}
