#include "daemon/service/collector/writer.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "daemon/base/log.h"
#include "daemon/os/channel.h"
#include "daemon/service/collector/scrape_profile.h"
#include "daemon/store/retention.h"

#define TIME_LIMIT_SECONDS 600
/* The next interval waits for the writer, so one user's files must not delay it for long. */
#define NAMING_TIME_FOR_EACH_USER (30 * SECOND)

void writer_begin(bool is_for_scrape)
{
	scoped(file_drop) FILE *oom_score = fopen("/proc/self/oom_score_adj", "we");

	if (oom_score)
		fputs(is_for_scrape ? "1000" : "500", oom_score);
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	prctl(PR_SET_NAME, "unspool-writer");
	alarm(TIME_LIMIT_SECONDS);
}

static struct symbolize_options naming_options(const struct collector *collector)
{
	return (struct symbolize_options){ .lines = collector->config->lines,
					   .go_lines = true,
					   .cache = collector->name_cache,
					   .time_for_each_user = NAMING_TIME_FOR_EACH_USER };
}

/*
 * Opens the folder that now has the store's path, into @replacement. The daemon changes over to it
 * once this writer has ended. Returns false if the profile must go to the old folder instead.
 */
static bool replacement_open(const struct collector *collector, struct store *replacement)
{
	const char *dir = collector->config->store.dir;
	error_forget();

	int r = store_prepare_replacement(collector->store, dir);

	if (r == 0)
		r = store_open(replacement, dir);
	if (r < 0)
		log_message(
			r,
			"warning: the store was moved or deleted, and %s cannot take its place: %s; profiles go to the old folder until it can",
			dir, error_message(r));
	return r == 0;
}

int writer_store(const struct collector *collector, const struct open_window *interval)
{
	const struct store_config *config = &collector->config->store;
	struct status *status = collector->status;
	uint64_t samples = window_totals(&interval->window).samples;
	scoped(profile_drop) struct profile *profile = daemon_profile_make(
		collector->pipeline, &interval->window, naming_options(collector));
	scoped(store_close) struct store replacement = STORE_CLOSED;
	scoped(journal_deinit) struct journal journal = { 0 };
	bool is_at_path = store_is_at(collector->store, config->dir) ||
			  replacement_open(collector, &replacement);
	int folder = replacement.folder >= 0 ? replacement.folder : collector->store->folder;

	profile->account.lost_before = collector->unwritten;
	journal_open(&journal, folder, collector->run, interval->ended);

	int r = store_write(folder, &journal, profile, interval->ended);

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
	/* A folder that was moved away may be somebody's archive. */
	if (!is_at_path)
		return r < 0 ? r : -ESTALE;

	bool is_logged = collector->limits_are_new || replacement.folder >= 0;

	status_note_retention(status, retention_apply(folder, &journal, &config->limits,
						      is_logged ? config->dir : NULL));
	return r;
}

int writer_answer(const struct collector *collector, const struct open_window *scrape)
{
	scoped_fd file =
		scrape_profile_make(collector->pipeline, scrape, naming_options(collector));

	if (file < 0)
		return log_failure(error_set(
			file, "cannot answer a scrape: %m; raise the limits on memory and files"));
	return channel_send_fd(scrape->client, file, NO_DEADLINE);
}
