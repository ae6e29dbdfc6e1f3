#include "daemon/service/collector/scrape_profile.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/formats/pprof_write.h"
#include "daemon/os/channel.h"
#include "daemon/profile/origin.h"
#include "daemon/symbols/debuginfod.h"

struct profile *daemon_profile_make(struct pipeline *pipeline, const struct window *window,
				    struct symbolize_options naming)
{
	struct profile *profile = pipeline_window_profile(pipeline, window, naming);

	/*
	 * The daemon's arguments are left out. They may hold a URL with a password, and its
	 * profiles go to other users and other machines.
	 */
	profile_add_origin(profile, (char *const[]){ "unspool", "daemon", NULL });
	return profile;
}

static int profile_encode(struct pipeline *pipeline, const struct open_window *scrape,
			  struct symbolize_options naming, const char *comment)
{
	scoped(profile_drop) struct profile *profile =
		daemon_profile_make(pipeline, &scrape->window, naming);

	if (naming.deadline && monotonic_now() >= naming.deadline)
		comment = "the scraper's time ran out, so some frames may have no names";
	if (comment)
		profile_add_comment(profile, comment);
	if (scrape->mixes_rates)
		profile_add_comment(
			profile,
			"the sampling settings changed during this profile; its period is the newer one");
	return pprof_write_memfd(profile);
}

/* A child that names the window in full, however long that takes, and sends the memfd. */
struct attempt {
	pid_t pid;
	int channel;
};

static void attempt_drop(struct attempt *attempt)
{
	if (attempt->pid > 0)
		kill(attempt->pid, SIGKILL);
	fd_drop(&attempt->channel);
}

static struct attempt attempt_start(struct pipeline *pipeline, const struct open_window *scrape,
				    struct symbolize_options naming)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return (struct attempt){ -1, -1 };

	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(scrape->client);
		channel_send_fd(ends[1], profile_encode(pipeline, scrape, naming, NULL),
				NO_DEADLINE);
		_exit(0);
	}
	close(ends[1]);
	return (struct attempt){ pid, ends[0] };
}

/* Returns the child's memfd, or -1 if the child has sent none by @deadline. */
static int attempt_await(struct attempt *attempt, uint64_t deadline)
{
	int file = -1;

	/* Reaping the child adds its CPU time to the daemon's own count. */
	if (attempt->pid > 0 && channel_receive_fd(attempt->channel, &file, deadline) == 0)
		waitpid(take_replacing(attempt->pid, 0), NULL, 0);
	return file;
}

int scrape_profile_make(struct pipeline *pipeline, const struct open_window *scrape,
			struct symbolize_options naming)
{
	uint64_t end = scrape->started + scrape->window.duration;
	struct symbolize_options plain = naming;

	plain.lines = false;
	plain.offline = true;
	plain.deadline = end + scrape->naming_time;
	if (!scrape->naming_time)
		return profile_encode(pipeline, scrape, naming, NULL);
	if (!naming.lines && !debuginfod_is_configured())
		return profile_encode(pipeline, scrape, plain, NULL);

	/*
	 * One file's DWARF or download can take all the time. So a child tries for the full names,
	 * and if it is slow, this process prepares a profile with plain names meanwhile.
	 */
	scoped(attempt_drop) struct attempt full = attempt_start(pipeline, scrape, naming);
	int file = attempt_await(&full, end + scrape->naming_time / 4);

	if (file >= 0)
		return file;

	scoped_fd fallback = profile_encode(
		pipeline, scrape, plain,
		"the scraper's time ran out, so this profile has no lines or downloaded names");

	file = attempt_await(&full, plain.deadline);
	return file >= 0 ? file : take_fd(fallback);
}
