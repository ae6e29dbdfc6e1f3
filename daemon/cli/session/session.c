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
#include "daemon/os/io_helper.h"
#include "daemon/os/paths.h"
#include "daemon/record/pipeline.h"

#define PROGRESS_INTERVAL (SECOND / 4)
/* How long a command gets to act on a signal before we leave it to itself. */
#define EXIT_GRACE (5 * SECOND)
/* A command that fails before it has used this much has probably been mistyped. */
#define FALSE_START_CPU_TIME (SECOND / 2)
/* Above the programs that we watch: a late wake-up costs samples, and files. */
#define NICENESS (-10)

void session_close(struct session *recording)
{
	fd_drop(&recording->signals);
	target_watch_deinit(&recording->watch);
	workload_deinit(&recording->workload);
	output_file_close(&recording->output);
	record_options_deinit(&recording->options);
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
	return procfs_ensure_own() ?: io_helper_start();
}

/* After the command is forked, so that none of this passes to it. */
static int self_prepare(struct session *recording)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* as nohup leaves it */
		signal(SIGHUP, SIG_DFL);
		sigaddset(&signals, SIGHUP);
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	recording->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (recording->signals < 0)
		return error_set(errno, "cannot wait for signals: %m; raise `ulimit -n`");
	return sampling_process_prepare();
}

int session_claim_output(struct session *recording, const struct output_file *output)
{
	recording->workload.prints_to_stderr |= output_file_shares(output, STDOUT_FILENO);
	return target_files_check(output, &recording->options);
}

static int output_open(struct session *recording)
{
	struct output_file *output = &recording->output;
	const char *path = recording->options.output;
	int r = output_check_format(path) ?: output_file_open(output, path, "-o");

	if (r < 0)
		return r;
	output->is_private = recording->options.pipeline.register_labels;
	if (isatty(output->stream) && output_format_of_path(path, "pprof")->is_gzipped)
		return error_set(EINVAL, "pprof is not for a terminal; give -o a file or a pipe");
	if (output->stream >= 0 && output_file_shares(output, STDERR_FILENO))
		return error_set(
			EINVAL,
			"stderr goes where the profile does, and would damage it; redirect stderr elsewhere");
	return session_claim_output(recording, output);
}

int session_open(struct session *recording)
{
	struct record_options *options = &recording->options;
	int r = 0;

	if (options->command)
		r = workload_prepare(&recording->workload, options->command, options->user);
	r = r ?: self_prepare(recording);
	r = r ?: output_open(recording);
	r = r ?: target_watch_open(&recording->watch, &options->capture);
	if (options->command)
		array_append(&options->capture.ids, recording->workload.pid);
	return r;
}

static void signals_read(struct session *recording)
{
	struct signalfd_siginfo info;

	while (read(recording->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD) {
			workload_wait(&recording->workload, 0);
			continue;
		}
		recording->stop_signal = (int)info.ssi_signo;
		/* The terminal sends Ctrl-C to the command too. */
		if (recording->workload.pid &&
		    (info.ssi_code != SI_KERNEL || info.ssi_signo != SIGINT))
			kill(recording->workload.pid, recording->stop_signal);
	}
}

static bool target_has_ended(struct session *recording, const struct recorder *recorder)
{
	enum scope scope = recording->options.capture.scope;

	if (scope == SCOPE_ALL || scope == SCOPE_CGROUP || recording->workload.pid ||
	    !target_watch_all_ended(&recording->watch))
		return false;
	/* With a time set, stay with what the target left running, such as a daemon. */
	return !recording->options.duration || scope == SCOPE_THREADS ||
	       !recorder->count_running(recorder->self);
}

static void session_loop(struct session *recording, const struct recorder *recorder)
{
	const struct record_options *options = &recording->options;
	struct pollfd sources[] = {
		{ .fd = recorder->fd, .events = POLLIN },
		{ .fd = recording->signals, .events = POLLIN },
	};
	uint64_t now = monotonic_now(), start = now + options->delay;
	uint64_t end = options->duration ? start + options->duration : UINT64_MAX;
	uint64_t next_progress = isatty(STDERR_FILENO) ? start + PROGRESS_INTERVAL : UINT64_MAX;
	bool started = !options->delay;

	while (!recording->stop_signal && !target_has_ended(recording, recorder) && now < end) {
		uint64_t wait = MIN(PIPELINE_TICK, (started ? end : start) - now);

		ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){ .tv_nsec = (long)wait },
		      NULL);
		if (sources[1].revents)
			signals_read(recording);
		recorder->drain(recorder->self);

		now = monotonic_now();
		if (!started && now >= start) {
			recorder->start(recorder->self);
			started = true;
		}
		if (now >= next_progress) {
			recorder->show_progress(recorder->self, now - start);
			next_progress = now + PROGRESS_INTERVAL;
		}
	}
	recorder->stop(recorder->self);
	log_progress(NULL);

	recording->time_is_up = recording->workload.pid && !recording->stop_signal;
	if (recording->time_is_up)
		kill(recording->workload.pid, SIGTERM);
}

int session_run(struct session *recording, const struct recorder *recorder)
{
	const struct record_options *options = &recording->options;

	if (!options->delay)
		recorder->start(recorder->self);

	int status = options->command ? workload_release(&recording->workload) : 0;

	if (status)
		return status;
	session_loop(recording, recorder);
	if (options->command && !recording->workload.pid && !options->duration)
		recording->left_running = recorder->count_running(recorder->self);
	return 0;
}

static int64_t sample_count(const struct profile *profile)
{
	int64_t count = 0;

	for (size_t i = 0; i < intern_count(&profile->samples); i++)
		count = value_add(count, profile_values(profile, i)[0]);
	return count;
}

/* As after `python3 typo.py`, which still gives the samples of the interpreter's start. */
static bool command_failed_at_once(const struct session *recording)
{
	const struct workload *workload = &recording->workload;

	return workload->exit_status && !recording->stop_signal && !recording->time_is_up &&
	       workload->cpu_time < FALSE_START_CPU_TIME;
}

static void earlier_keep(const struct session *recording, const struct profile *profile)
{
	scoped_free char *rescued = sample_count(profile) ? profile_rescue(profile) : NULL;

	log_message(0, "%s failed at once, with status %d, so the earlier %s is kept%s%s",
		    recording->workload.name, recording->workload.exit_status,
		    recording->options.output, rescued ? "; this run's profile is in " : "",
		    rescued ?: "");
}

int session_save(struct session *recording, const struct profile *profile)
{
	const struct output_file *output = &recording->output;
	bool failed = command_failed_at_once(recording);
	int64_t count = sample_count(profile);
	struct stat file;

	if ((count && !failed) || !output->name || !output_file_stat(output, &file) ||
	    !file.st_size)
		return profile_save(output, output->path, profile);

	scoped(profile_drop) struct profile *earlier = failed ? earlier_profile_read(output) : NULL;

	/* An earlier profile that is about as small is a run of the same short command. */
	if (failed && (!earlier || sample_count(earlier) / 2 >= MAX(count, 1))) {
		earlier_keep(recording, profile);
		return 1;
	}

	/* Without a failure to tell them, scripts would take an earlier profile for this run's. */
	int r = count ? 0 : earlier_file_rescue(output);

	return r ?: profile_save(output, output->path, profile);
}

int session_finish(struct session *recording)
{
	struct workload *workload = &recording->workload;

	if (!workload_wait(workload, EXIT_GRACE)) {
		log_warning("%s has not ended, and runs on as process %d", workload->name,
			    workload->pid);
		return recording->time_is_up ? 0 : 128 + recording->stop_signal;
	}
	if (recording->left_running)
		log_warning(
			"the command left %zu processes running; with -d SECONDS, recording would go on with them",
			recording->left_running);
	return recording->time_is_up ? 0 : workload->exit_status;
}
