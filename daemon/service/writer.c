#include "daemon/service/writer.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "daemon/base/channel.h"
#include "daemon/base/log.h"
#include "daemon/export/pprof_write.h"

#define TIME_LIMIT_SECONDS 600
/* Everybody's samples wait for the writer. */
#define NAMING_TIME_FOR_EACH_USER (30 * SECOND)

void writer_begin(void)
{
	scoped(file_drop) FILE *first_to_go = fopen("/proc/self/oom_score_adj", "we");

	if (first_to_go)
		fputs("500", first_to_go);
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	prctl(PR_SET_NAME, "unspool-writer");
	alarm(TIME_LIMIT_SECONDS);
}

/*
 * Writers take turns: the BPF program that names kernel addresses has one buffer for them all. The
 * lock is a process's own, and ends with it.
 */
static struct profile *window_name(const struct collector *collector, const struct window *window)
{
	int unlocked = lockf(collector->status_fd, F_LOCK, 0);
	struct profile *profile = pipeline_window_profile(
		collector->pipeline, window,
		(struct symbolize_options){ collector->config->lines,
					    .time_for_each_user = NAMING_TIME_FOR_EACH_USER });

	if (unlocked || lockf(collector->status_fd, F_ULOCK, 0) < 0)
		log_warning("writers cannot take turns: %m; kernel frames may get wrong names");
	return profile;
}

int writer_store(const struct collector *collector, const struct window *window)
{
	const struct store_config *config = &collector->config->store;
	struct status *status = collector->status;
	uint64_t samples = tally_totals(&window->tally).samples;
	scoped(profile_drop) struct profile *profile = window_name(collector, window);

	if (collector->unwritten) {
		scoped_free char *comment =
			string_format("before this profile: %" PRIu64 " samples lost (not written)",
				      collector->unwritten);

		profile_add_comment(profile, comment);
	}

	int r = store_write(collector->store, profile);

	status->store_error = -r;
	if (r == 0) {
		status->written += samples;
		status->store_writes++;
		status->last_write_date = clock_now(CLOCK_REALTIME);
	} else {
		log_message(
			r,
			"cannot write a profile in %s: %m; its %" PRIu64
			" samples are lost, and writing resumes once the folder is writable and has room",
			config->dir, samples);
	}
	store_prune(collector->store, config, status);
	return r;
}

int writer_answer(const struct collector *collector, const struct window *window, int client)
{
	scoped(profile_drop) struct profile *profile = window_name(collector, window);
	scoped_fd file = memfd_create("unspool-profile", MFD_CLOEXEC);
	int r = file < 0 ? -errno : pprof_write(profile, file);

	if (r < 0)
		return log_error(
			r, "cannot answer a scrape: %m; raise the limits on memory and files");
	return channel_send(client, MESSAGE_SERVICE, (struct span){ 0 }, file, NO_DEADLINE)
		       ? 0
		       : -errno;
}
