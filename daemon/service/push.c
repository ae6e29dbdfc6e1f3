#include "daemon/service/push.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/service/broker.h"
#include "daemon/service/push_client.h"
#include "daemon/service/push_parts.h"
#include "daemon/service/store.h"
#include "daemon/service/store_name.h"

#define POSITION_FILE ".push-position"
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (60 * SECOND)

/* Profiles that end before `end` are done with, and `records` samples of one that ends then. */
struct position {
	uint64_t end, records;
};

struct pusher {
	const struct push_config *config;
	struct status *status;
	int folder;
	struct push_client *client;
	struct series_table series;
	struct position position; /* `end` is 0 until it has been read */
	uint64_t pause, next_try;
};

int pusher_open(const struct push_config *config, int folder, struct status *status,
		struct pusher **result)
{
	struct push_client *client;
	int r = push_client_open(config, &client);

	if (r < 0)
		return r;
	*result = new_object(struct pusher);
	**result = (struct pusher){ .config = config,
				    .status = status,
				    .folder = folder,
				    .client = client,
				    .series.limit = config->max_series };
	return 0;
}

static void position_set(struct pusher *pusher, uint64_t end, uint64_t records)
{
	scoped_free char *text =
		string_format("%" PRIu64 " %" PRIu64 "\n", end / MILLISECOND, records);
	int r = broker_save(pusher->folder, POSITION_FILE, text);

	pusher->position = (struct position){ end - end % MILLISECOND, records };
	if (r < 0)
		log_message(
			r,
			"warning: cannot note how far push has come: %m; a restart may send profiles twice");
}

/* A store that was never pushed is not sent afterwards. A clock that is set back takes us along. */
static void position_update(struct pusher *pusher)
{
	struct position *position = &pusher->position;
	uint64_t now = clock_now(CLOCK_REALTIME);

	if (!position->end) {
		scoped_fd fd = broker_open(pusher->folder, POSITION_FILE);
		char text[64] = "", *rest = text;

		if (fd >= 0 && read(fd, text, sizeof(text) - 1) > 0)
			position->end = strtoull(text, &rest, 10) * MILLISECOND;
		position->records = strtoull(rest, NULL, 10);
	}
	if (!position->end)
		position_set(pusher, pusher->status->start_date, 0);
	else if (position->end > now + SECOND)
		position_set(pusher, now - SECOND, 0);
}

static uint64_t samples_count(const struct profile *profile)
{
	uint64_t count = 0;

	for (size_t i = 0; i < intern_count(&profile->samples); i++)
		count += profile_values(profile, i)[0];
	return count;
}

/* With jitter, so that a fleet does not come back all at once. */
static void back_off(struct pusher *pusher, const struct push_answer *answer)
{
	if (!pusher->pause)
		log_message(
			0,
			"warning: cannot push to %s: %s; profiles wait in the store, and are sent when it works again",
			pusher->config->url, answer->text);
	pusher->pause = MIN(MAX(2 * pusher->pause, FIRST_PAUSE), LONGEST_PAUSE);

	uint64_t jitter = arc4random_uniform(pusher->pause / MILLISECOND / 2) * MILLISECOND;

	pusher->next_try = monotonic_now() + MAX(pusher->pause - jitter, answer->retry_after);
}

/* False if the rest must wait. */
static bool profile_push(struct pusher *pusher, const struct store_file *file,
			 const struct profile *profile)
{
	struct status *status = pusher->status;
	size_t next = file->span.end == pusher->position.end ? pusher->position.records : 0;
	bool refused = false;

	while (next < intern_count(&profile->samples)) {
		scoped(profile_drop) struct profile *part =
			push_part_make(profile, &next, &pusher->series);
		struct push_answer answer = push_client_send(pusher->client, part);

		status->push_requests[answer.outcome]++;
		if (answer.outcome == PUSH_DEFERRED) {
			back_off(pusher, &answer);
			return false;
		}
		if (answer.outcome == PUSH_ACCEPTED) {
			status->push_samples += samples_count(part);
			status->last_push_date = clock_now(CLOCK_REALTIME);
		} else if (!take_replacing(refused, true)) {
			status->push_dropped[DROP_REFUSED]++;
			log_message(
				EINVAL,
				"%s refused %s: %s; it is not sent again, so check that server's limits",
				pusher->config->url, file->name, answer.text);
		}
		if (take_replacing(pusher->pause, 0))
			log_message(0, "%s answers again", pusher->config->url);
		if (next < intern_count(&profile->samples))
			position_set(pusher, file->span.end, next);
	}
	return true;
}

static bool file_push(struct pusher *pusher, const struct store_file *file)
{
	scoped(profile_drop) struct profile *profile = NULL;
	scoped_free char *error = NULL;

	if (file->span.end + pusher->config->max_age < clock_now(CLOCK_REALTIME)) {
		pusher->status->push_dropped[DROP_EXPIRED]++;
		log_warning(
			"profiles older than push-max-age were never pushed; they stay in the store");
		return true;
	}
	if (store_read(pusher->folder, file->name, &profile, &error) == 0 &&
	    profile->sample_types.count)
		return profile_push(pusher, file, profile);
	pusher->status->push_dropped[DROP_UNREADABLE]++;
	log_warning("cannot read %s to push it: %s; it is skipped", file->name,
		    error ?: "it is gone, or empty");
	return true;
}

int pusher_run(struct pusher *pusher)
{
	scoped_free struct store_files files = { 0 };

	position_update(pusher);
	store_files_list(pusher->folder, pusher->position.end - 1, clock_now(CLOCK_REALTIME),
			 &files);
	pusher->status->push_backlog = files.count;
	array_for_each(file, &files) {
		if (monotonic_now() < pusher->next_try || !file_push(pusher, file))
			return (int)((pusher->next_try - MIN(pusher->next_try, monotonic_now())) /
				     MILLISECOND) +
			       1;
		position_set(pusher, file->span.end + MILLISECOND, 0);
		pusher->status->push_backlog--;
	}
	return -1;
}
