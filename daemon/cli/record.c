/* `unspool record`: runs the pipeline until there is a reason to stop, and writes the profile. */
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/record_options.h"
#include "daemon/cli/sample_file.h"
#include "daemon/cli/summary.h"
#include "daemon/cli/target_watch.h"
#include "daemon/cli/workload.h"
#include "daemon/export/output_file.h"
#include "daemon/export/pprof_write.h"

#define PROGRESS_INTERVAL (SECOND / 4)
/* How long a command gets to act on a signal before we leave it to itself. */
#define EXIT_GRACE (5 * SECOND)
/* Above the programs that we watch: a late wake-up costs samples, and files. */
#define NICENESS (-10)

struct recording {
	struct record_options options;
	struct output_file output;
	struct sample_file samples;
	struct workload workload;
	struct target_watch watch;
	struct pipeline *pipeline;
	int signals;
	int stop_signal; /* what ended the run early, if a signal did */
	bool time_is_up;
};

static void recording_drop(struct recording *recording)
{
	pipeline_close(recording->pipeline);
	fd_drop(&recording->signals);
	target_watch_deinit(&recording->watch);
	workload_deinit(&recording->workload);
	sample_file_close(&recording->samples);
	output_file_close(&recording->output);
	record_options_deinit(&recording->options);
}

/* After the command is forked, so that none of this passes to it. */
static int self_prepare(struct recording *recording)
{
	struct rlimit files;
	sigset_t signals;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, NICENESS);
	/* A core dump would put other programs' stacks on the disk. */
	prctl(PR_SET_DUMPABLE, 0);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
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
		return log_error(errno, "cannot wait for signals: %m; raise `ulimit -n`");
	return procfs_ensure_own();
}

static int recording_open(struct recording *recording)
{
	struct record_options *options = &recording->options;
	int r = 0;

	if (options->command)
		r = workload_prepare(&recording->workload, options->command, options->user);
	r = r ?: self_prepare(recording) ?: output_file_open(&recording->output, options->output, "-o") ?: sample_file_open(&recording->samples, options->samples, &recording->output) ?:
		 target_watch_open(&recording->watch, &options->capture);
	if (options->command)
		array_append(&options->capture.ids, recording->workload.pid);
	r = r ?: pipeline_open(&options->capture, &recording->pipeline) ?: sample_file_start(&recording->samples);
	if (r == 0 && options->samples)
		register_stage_set_file(pipeline_registers(recording->pipeline),
					recording->samples.stream);
	return r;
}

static void signals_read(struct recording *recording)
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

static bool target_has_ended(struct recording *recording)
{
	enum scope scope = recording->options.capture.scope;

	if (scope == SCOPE_ALL || scope == SCOPE_CGROUP || recording->workload.pid ||
	    !target_watch_all_ended(&recording->watch))
		return false;
	/* With a time set, stay with what the target left running, such as a daemon. */
	return !recording->options.duration || scope == SCOPE_THREADS ||
	       !pipeline_count_running(recording->pipeline);
}

static void recording_run(struct recording *recording)
{
	const struct record_options *options = &recording->options;
	struct pollfd sources[] = {
		{ .fd = pipeline_fd(recording->pipeline), .events = POLLIN },
		{ .fd = recording->signals, .events = POLLIN },
	};
	uint64_t now = monotonic_now(), start = now + options->delay;
	uint64_t end = options->duration ? start + options->duration : UINT64_MAX;
	uint64_t next_progress = isatty(STDERR_FILENO) ? start + PROGRESS_INTERVAL : UINT64_MAX;
	bool started = !options->delay;

	while (!recording->stop_signal && !target_has_ended(recording) && now < end) {
		uint64_t wait = MIN(PIPELINE_TICK, (started ? end : start) - now);

		ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){ .tv_nsec = (long)wait },
		      NULL);
		if (sources[1].revents)
			signals_read(recording);
		pipeline_drain(recording->pipeline);

		now = monotonic_now();
		if (!started && now >= start) {
			pipeline_start(recording->pipeline);
			started = true;
		}
		if (now >= next_progress) {
			progress_show(recording->pipeline, now - start);
			next_progress = now + PROGRESS_INTERVAL;
		}
	}
	pipeline_stop(recording->pipeline);
	log_progress(NULL);

	recording->time_is_up = recording->workload.pid && !recording->stop_signal;
	if (recording->time_is_up)
		kill(recording->workload.pid, SIGTERM);
}

static int profile_write(const void *profile, int fd)
{
	return pprof_write(profile, fd);
}

static int recording_save(struct recording *recording, const struct profile *profile)
{
	const char *path = recording->options.output;
	int r = output_file_write(&recording->output, profile_write, profile);

	if (r == 0)
		return 0;

	scoped_free char *rescued = output_file_rescue(".pb.gz", profile_write, profile);

	if (rescued)
		return log_error(r, "cannot write %s: %m; the profile is in %s instead", path,
				 rescued);
	return log_error(r, "cannot write %s: %m; free some space, or choose another file with -o",
			 path);
}

static int exit_status(struct recording *recording)
{
	struct workload *workload = &recording->workload;

	if (!workload_wait(workload, EXIT_GRACE)) {
		log_warning("%s has not ended, and runs on as process %d", workload->name,
			    workload->pid);
		return recording->time_is_up ? 0 : 128 + recording->stop_signal;
	}
	return recording->time_is_up ? 0 : workload->exit_status;
}

int record_main(int argc, char **argv)
{
	scoped(recording_drop) struct recording recording = {
		.output = { .folder = -1, .stream = -1 },
		.signals = -1,
	};
	const struct record_options *options = &recording.options;
	int r = record_options_parse(&recording.options, argc, argv) ?: recording_open(&recording);

	if (r)
		return r < 0 ? EXIT_OWN_FAILURE : 0;
	if (!options->delay)
		pipeline_start(recording.pipeline);
	if (options->command && (r = workload_release(&recording.workload)))
		return r;
	recording_run(&recording);

	size_t left_running = options->command && !recording.workload.pid && !options->duration
				      ? pipeline_count_running(recording.pipeline)
				      : 0;
	scoped(profile_drop) struct profile *profile =
		pipeline_profile(recording.pipeline, options->lines);

	r = recording_save(&recording, profile);
	r = sample_file_finish(&recording.samples) ?: r;

	/* Before the summary, so that the command's last words do not run into it. */
	int status = exit_status(&recording);

	if (r < 0)
		return EXIT_OWN_FAILURE;
	if (left_running)
		log_warning(
			"the command left %zu processes running; with -d SECONDS, recording would go on with them",
			left_running);
	summary_print(recording.pipeline, profile, options->output);
	return status;
}
