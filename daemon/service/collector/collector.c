#include "daemon/service/collector/collector.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/base/log.h"
#include "daemon/process/event.h"
#include "daemon/service/collector/writer.h"
#include "daemon/symbols/name_cache.h"

/* An interval that grows past this size ends early. All scrapes together may take as much. */
#define MAX_WINDOW_BYTES (32 << 20)
/* This holds about 60,000 functions. Only the part that is in use takes memory. */
#define NAME_CACHE_SIZE (8 << 20)
#define COUNT_INTERVAL SECOND
/* A smaller change in the offset between two clocks may just be the delay in reading them. */
#define MIN_CLOCK_STEP (10 * MILLISECOND)
/* An interval that is closed at most this late is dated as if it had been closed on time. */
#define MAX_ROUNDED_DELAY (20 * MILLISECOND)

static void counts_add(struct capture_counts *sum, const struct capture_counts *more)
{
	sum->ring_full += more->ring_full;
	sum->skipped += more->skipped;
	sum->tasks_missed += more->tasks_missed;
	sum->throttles += more->throttles;
	sum->mapping_records_lost += more->mapping_records_lost;
}

/* Adds what the kernel has counted since the last call to each open window and to the status. */
static void counts_update(struct collector *collector)
{
	struct status *status = collector->status;
	struct capture_counts all = pipeline_counts(collector->pipeline);
	struct capture_counts old = take_replacing(collector->counted, all);
	struct capture_counts new = {
		.ring_full = all.ring_full - old.ring_full,
		.skipped = all.skipped - old.skipped,
		.tasks_missed = all.tasks_missed - old.tasks_missed,
		.throttles = all.throttles - old.throttles,
		.mapping_records_lost = all.mapping_records_lost - old.mapping_records_lost,
	};

	counts_add(&collector->interval->window.counts, &new);
	array_for_each(scrape, &collector->scrapes)
		counts_add(&(*scrape)->window.counts, &new);
	status->taken += all.samples - old.samples + new.skipped;
	status->lost[LOSS_RING_FULL] += new.ring_full;
	status->lost[LOSS_SKIPPED] += new.skipped;
	status->tasks_missed += new.tasks_missed;
	status->throttles += new.throttles;
	status->mapping_records_lost += new.mapping_records_lost;

	struct window_totals open = window_totals(&collector->interval->window);

	for (size_t i = 0; i < UNWIND_STATUS_COUNT; i++)
		status->unwound[i] = collector->unwound[i] + open.by_status[i];
	status->with_unknown = collector->with_unknown + open.with_unknown;
	collector->next_count = collector->now + COUNT_INTERVAL;
}

static void clocks_read(struct collector *collector)
{
	collector->status->heartbeat = collector->now = monotonic_now();

	/*
	 * The true offset lies between `least` and `most`. The old one is kept unless the clock has
	 * been stepped, so that each profile starts exactly where the last one ended.
	 */
	uint64_t date = clock_now(CLOCK_REALTIME);
	uint64_t most = date - collector->now, least = date - monotonic_now();

	if ((int64_t)(collector->date_offset - most) > (int64_t)MIN_CLOCK_STEP ||
	    (int64_t)(least - collector->date_offset) > (int64_t)MIN_CLOCK_STEP)
		collector->date_offset = least;
	if (collector->interval)
		collector->status->open_date =
			collector->interval->started + collector->date_offset;
}

/* Puts all samples up to the present into the open windows. */
static void drain(struct collector *collector)
{
	clocks_read(collector);
	pipeline_drain(collector->pipeline);
}

/* Does the same at a window's bounds, where the waits that are still open must be divided. */
static void sweep(struct collector *collector)
{
	clocks_read(collector);
	pipeline_sweep(collector->pipeline);
}

static struct open_window *window_open(struct collector *collector, uint64_t due, int client)
{
	struct open_window *open = new_object(struct open_window);

	*open = (struct open_window){ .started = collector->now, .due = due, .client = client };
	window_init(&open->window);
	open->window.start = open->started - task_clock_offset(0);
	/* The servers that scrape have no use for times, and limit the size of a profile. */
	open->window.keeps_times = client < 0;
	pipeline_add_window(collector->pipeline, &open->window);
	return open;
}

/*
 * An interval ends at a multiple of its length on the clock, such as a whole minute. One that
 * starts between two of those gets the end that is nearest to a full length.
 */
static void interval_open(struct collector *collector)
{
	uint64_t length = collector->config->interval,
		 date = collector->now + collector->date_offset;
	uint64_t end = (date + length + length / 2) / length * length;

	collector->interval = window_open(collector, collector->now + (end - date), -1);
	collector->status->open_date = date;
}

/* The window is dated by the clock as it is set now, since a step usually corrects the clock. */
static const struct open_window *window_close(const struct collector *collector,
					      struct open_window *open)
{
	struct window *window = &open->window;

	window->duration = collector->now - open->started;
	window->date = MAX((int64_t)(open->started + collector->date_offset), 0);
	open->ended = journal_now() - (int64_t)((monotonic_now() - collector->now) / MILLISECOND);
	window->counts.samples = window_totals(window).samples + window->counts.ring_full;
	return open;
}

static void window_free(struct collector *collector, struct open_window *open)
{
	pipeline_remove_window(collector->pipeline, &open->window);
	window_deinit(&open->window);
	fd_drop(&open->client);
	free(open);
}

void collector_use(struct collector *collector, struct pipeline *pipeline)
{
	if (collector->pipeline) {
		pipeline_close(take_replacing(collector->next_pipeline, pipeline));
		collector_run(collector);
		return;
	}
	pipeline_start(pipeline);
	clocks_read(collector);
	collector->pipeline = pipeline;
	collector->name_cache = name_cache_new(NAME_CACHE_SIZE);
	interval_open(collector);
}

static int interval_write(const struct collector *collector)
{
	return writer_store(collector, window_close(collector, collector->interval));
}

/* Works like fork(). The child closes the sockets of all scrapes but @own, which may be NULL. */
static pid_t writer_fork(struct collector *collector, const struct open_window *own)
{
	pid_t pid = fork();

	if (pid < 0)
		log_warning("cannot start a writer: %m; raise the limits on tasks and memory");
	if (pid != 0)
		return pid;
	collector->after_fork(collector->context);
	array_for_each(scrape, &collector->scrapes) {
		if (*scrape != own)
			close((*scrape)->client);
	}
	writer_begin(own != NULL);
	return 0;
}

/* The writer closes its own copy of the open interval, and so the collector's stays open. */
static void interval_copy(struct collector *collector, int client, uint64_t naming_time)
{
	struct open_window *interval = collector->interval;
	pid_t pid = writer_fork(collector, interval);

	if (pid == 0) {
		interval->client = client;
		interval->naming_time = naming_time;
		_exit(writer_answer(collector, window_close(collector, interval)) < 0);
	}
	if (pid > 0)
		array_append(&collector->scrape_writers, pid);
	close(client);
}

void collector_add_scrape(struct collector *collector, int client, struct scrape_request request)
{
	/* This limit is higher than the server's, because we learn late that a client has left. */
	if (collector->scrapes.count + collector->scrape_writers.count >= (size_t)2 * MAX_SCRAPES ||
	    request.duration > MAX_SCRAPE_SECONDS * SECOND) {
		close(client);
		return;
	}
	drain(collector);
	sweep(collector);
	counts_update(collector);
	if (!request.duration) {
		interval_copy(collector, client, request.naming_time);
		return;
	}

	struct open_window *scrape =
		window_open(collector, collector->now + request.duration, client);

	scrape->naming_time = request.naming_time;
	array_append(&collector->scrapes, scrape);
}

static bool client_has_left(int client)
{
	char byte;

	return recv(client, &byte, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

static void scrapes_close(struct collector *collector)
{
	size_t bytes = 0;

	for (size_t i = 0; i < collector->scrapes.count;) {
		struct open_window **list = collector->scrapes.items, *scrape = list[i];
		size_t with_this = bytes + window_totals(&scrape->window).bytes;
		bool wanted = !client_has_left(scrape->client);

		if (wanted && collector->now < scrape->due && with_this <= MAX_WINDOW_BYTES) {
			bytes = with_this;
			i++;
			continue;
		}
		if (wanted && collector->now >= scrape->due) {
			sweep(collector);
			counts_update(collector);

			pid_t pid = writer_fork(collector, scrape);

			if (pid == 0)
				_exit(writer_answer(collector, window_close(collector, scrape)) <
				      0);
			if (pid > 0)
				array_append(&collector->scrape_writers, pid);
		}
		memmove(list + i, list + i + 1,
			(--collector->scrapes.count - i) * sizeof(struct open_window *));
		window_free(collector, scrape);
	}
}

/* Returns how many samples a later profile must report as missing if this one is not written. */
static uint64_t samples_due(const struct window *window)
{
	return window_totals(window).samples + window->counts.ring_full + window->counts.skipped;
}

static void write_note_start(struct collector *collector)
{
	collector->store_writer.samples = window_totals(&collector->interval->window).samples;
	collector->store_writer.samples_due = samples_due(&collector->interval->window);
	collector->store_writer.unwritten = collector->unwritten;
	collector->store_writer.writes_before = collector->status->store_writes;
	collector->status->writer_date = collector->status->open_date;
	collector->status->store_writer_start = monotonic_now();
}

/*
 * The shared status shows whether the write succeeded. The writer's exit code does not, since the
 * writer may have been killed after its file was in place.
 */
static void write_note_end(struct collector *collector)
{
	struct status *status = collector->status;

	status->store_writer_start = 0;
	if (status->store_writes == collector->store_writer.writes_before) {
		status->store_failures++;
		status->store_failures_in_a_row++;
		status->lost[LOSS_WRITE_FAILED] += collector->store_writer.samples;
		collector->unwritten += collector->store_writer.samples_due;
		return;
	}
	status->store_failures_in_a_row = 0;
	if (collector->store_writer.unwritten) {
		collector->unwritten -= collector->store_writer.unwritten;
		log_message(0, "profiles are written to %s again", collector->config->store.dir);
	}
}

static void interval_close(struct collector *collector)
{
	struct open_window *interval = collector->interval;
	struct window_totals totals = window_totals(&interval->window);

	if (collector->now - interval->due < MAX_ROUNDED_DELAY)
		collector->now = interval->due;
	counts_update(collector);
	if (!collector->store_writer.pid) {
		write_note_start(collector);

		pid_t pid = writer_fork(collector, NULL);

		if (pid == 0)
			_exit(interval_write(collector) < 0);
		if (pid < 0)
			write_note_end(collector);
		collector->store_writer.pid = MAX(pid, 0);
		collector->limits_are_new = false;
	} else {
		collector->status->lost[LOSS_WRITER_BUSY] += totals.samples;
		collector->unwritten += samples_due(&interval->window);
		log_warning(
			"an interval is lost, as the one before is still being written; check the disk, or lower the rate");
	}
	for (size_t i = 0; i < UNWIND_STATUS_COUNT; i++)
		collector->unwound[i] += totals.by_status[i];
	collector->with_unknown += totals.with_unknown;
	interval_open(collector);
	window_free(collector, interval);
	/* Without this, the heap would stay at the size of the busiest interval so far. */
	malloc_trim(0);
}

/* The interval is closed between the old pipeline's last sample and the new one's first. */
static void pipeline_replace(struct collector *collector)
{
	struct pipeline *old = collector->pipeline;

	pipeline_stop(old);
	pipeline_start(collector->next_pipeline);
	clocks_read(collector);
	collector->interval->due = collector->now;
	interval_close(collector);
	/* A window cannot change its sample types, so the scrapes fail if `wall` is changed. */
	if (pipeline_source(old)->type_count !=
	    pipeline_source(collector->next_pipeline)->type_count) {
		while (collector->scrapes.count)
			window_free(collector,
				    collector->scrapes.items[--collector->scrapes.count]);
	}
	pipeline_close(old);
	collector->pipeline = take(collector->next_pipeline);
	collector->counted = (struct capture_counts){ 0 };
	pipeline_add_window(collector->pipeline, &collector->interval->window);
	array_for_each(scrape, &collector->scrapes) {
		pipeline_add_window(collector->pipeline, &(*scrape)->window);
		(*scrape)->mixes_rates = true;
	}
}

uint64_t collector_run(struct collector *collector)
{
	if (collector->next_pipeline && !collector->store_writer.pid)
		pipeline_replace(collector);
	/* The next pipeline takes no samples yet, but it must keep track of the processes. */
	if (collector->next_pipeline)
		pipeline_drain(collector->next_pipeline);
	drain(collector);
	if (collector->now >= collector->next_count)
		counts_update(collector);
	scrapes_close(collector);

	const struct window *window = &collector->interval->window;
	bool too_large =
		window_totals(window).bytes + tally_time_bytes(&window->tally) > MAX_WINDOW_BYTES;

	if (too_large ||
	    (collector->now >= collector->interval->due && !collector->store_writer.pid)) {
		sweep(collector);
		interval_close(collector);
	}

	/* At the default rate of 19 Hz, waking up costs more than the samples do. */
	uint64_t next = collector->now + pipeline_tick(collector->pipeline, PIPELINE_LONG_TICK);
	uint64_t now = monotonic_now();

	if (!collector->store_writer.pid)
		next = MIN(next, collector->interval->due);
	array_for_each(scrape, &collector->scrapes)
		next = MIN(next, (*scrape)->due);
	return next > now ? next - now : 0;
}

void collector_end_interval(struct collector *collector)
{
	collector->interval->due = monotonic_now();
	collector_run(collector);
}

bool collector_child_ended(struct collector *collector, pid_t pid, int wait_status)
{
	bool is_writer = pid == collector->store_writer.pid;

	array_for_each(writer, &collector->scrape_writers) {
		if (*writer == pid) {
			*writer =
				collector->scrape_writers.items[--collector->scrape_writers.count];
			is_writer = true;
		}
	}
	if (is_writer && WIFSIGNALED(wait_status))
		log_message(
			EIO,
			"a writer was ended by SIG%s; if it ran out of time or memory, turn lines off or lower the rate",
			sigabbrev_np(WTERMSIG(wait_status)) ?: "NAL");
	if (pid != collector->store_writer.pid)
		return false;
	collector->store_writer.pid = 0;
	write_note_end(collector);
	return true;
}

void collector_finish(struct collector *collector)
{
	const struct status *status = collector->status;
	int wait_status = 0;
	uint64_t lost = 0;

	if (!collector->pipeline)
		return;
	pipeline_stop(collector->pipeline);
	clocks_read(collector);
	counts_update(collector);
	array_for_each(scrape, &collector->scrapes)
		window_free(collector, *scrape);
	free(collector->scrapes.items);
	if (collector->store_writer.pid) {
		waitpid(collector->store_writer.pid, &wait_status, 0);
		collector_child_ended(collector, collector->store_writer.pid, wait_status);
	}
	free(collector->scrape_writers.items);
	write_note_start(collector);
	/* The server may answer a little longer, and must not take this interval for open. */
	collector->status->open_date = collector->now + collector->date_offset;
	interval_write(collector);
	write_note_end(collector);
	window_free(collector, collector->interval);
	pipeline_close(take(collector->pipeline));
	pipeline_close(take(collector->next_pipeline));
	name_cache_free(take(collector->name_cache));
	for (size_t i = 0; i < LOSS_COUNT; i++)
		lost += status->lost[i];

	scoped_free char *skipped = string_format(" (%" PRIu64 " of those skipped by the kernel)",
						  status->lost[LOSS_SKIPPED]);

	log_message(
		0, "stopped: %" PRIu64 " samples taken, %" PRIu64 " written, %" PRIu64 " lost%s",
		status->taken, status->written, lost, status->lost[LOSS_SKIPPED] ? skipped : "");
}
