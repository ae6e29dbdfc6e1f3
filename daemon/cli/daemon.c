/*
 * `unspool daemon`: runs the service until a signal stops it, or the processes that it watches end.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/daemon_options.h"
#include "daemon/cli/session/session.h"
#include "daemon/service/collector/service.h"
#include "daemon/service/systemd.h"

#define TARGET_CHECK_INTERVAL (SECOND / 2)

struct run {
	struct daemon_options options;
	struct service service;
	struct target_watch watch;
	int signals;
};

static void run_drop(struct run *run)
{
	service_deinit(&run->service);
	target_watch_deinit(&run->watch);
	fd_drop(&run->signals);
	daemon_options_deinit(&run->options);
}

/* Our children inherit the blocked signals, so Ctrl-C leaves them to finish their work. */
static int signals_open(void)
{
	static const int handled[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM };
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&signals, handled[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGALRM, SIG_DFL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd >= 0 ? fd : error_set(errno, "cannot wait for signals: %m; raise `ulimit -n`");
}

static int settings_apply(struct run *run)
{
	scoped_free struct config *config = NULL;
	scoped(target_watch_deinit) struct target_watch watch = { 0 };
	const struct config *old = run->service.config;
	int r = config_load(&run->options.source, &config);

	if (r < 0)
		return r;

	struct capture_options targets = { .ids = { config->sampling.pids,
						    config->sampling.pid_count, 0 } };
	bool same_targets =
		old && !memcmp(old->sampling.pids, targets.ids.items, sizeof(old->sampling.pids));

	r = same_targets ? 0 : target_watch_open(&watch, &targets);
	r = r ?: service_configure(&run->service, take(config));
	if (r == 0 && !same_targets)
		watch = take_replacing(run->watch, watch);
	return r;
}

/* Returns whether to go on. */
static bool signals_handle(struct run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD) {
			service_reap(&run->service);
			continue;
		}
		if (info.ssi_signo != SIGHUP)
			return false;
		systemd_notify("RELOADING=1");
		if (log_failure(settings_apply(run)) < 0) {
			run->service.status->reload_failures++;
			log_message(EINVAL,
				    "the old settings stay in force; mend that, and reload again");
		}
		systemd_notify("READY=1");
	}
	return true;
}

static bool targets_have_ended(struct run *run)
{
	return run->service.config->sampling.scope == SCOPE_PROCESSES &&
	       target_watch_all_ended(&run->watch) &&
	       !pipeline_count_running(run->service.collector.pipeline);
}

static int settings_check(struct run *run)
{
	scoped_free struct config *config = NULL;
	int r = config_load(&run->options.source, &config) ?: service_check(&run->service, config);

	if (r == 0)
		log_message(0, "the settings are valid");
	return r;
}

int daemon_main(int argc, char **argv)
{
	/* Or a descriptor of ours could become stderr, and get the log. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return EXIT_OWN_FAILURE;
	}

	scoped(run_drop) struct run run = { .signals = -1 };

	service_log_start();
	service_init(&run.service);

	int r = daemon_options_parse(&run.options, argc, argv);

	if (r || run.options.check)
		return log_failure(r ?: settings_check(&run)) < 0 ? EXIT_OWN_FAILURE : 0;

	/* Profiles show what every user runs. */
	umask(umask(0) | S_IWGRP | S_IRWXO);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	run.signals = signals_open();
	if (log_failure(run.signals) < 0 || log_failure(sampling_process_prepare()) < 0 ||
	    log_failure(settings_apply(&run)) < 0)
		return EXIT_OWN_FAILURE;
	systemd_notify("READY=1");
	for (uint64_t next_check = 0;
	     !service_run(&run.service, run.signals) || signals_handle(&run);) {
		if (run.service.needs_restart)
			return EXIT_OWN_FAILURE;
		if (run.service.collector.now < next_check)
			continue;
		next_check = run.service.collector.now + TARGET_CHECK_INTERVAL;
		if (targets_have_ended(&run)) {
			log_message(0, "the processes that were watched have ended");
			break;
		}
	}
	systemd_notify("STOPPING=1");
	return 0;
}
