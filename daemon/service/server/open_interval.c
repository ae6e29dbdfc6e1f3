#include "daemon/service/server/open_interval.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/formats/pprof_read.h"
#include "daemon/service/server/broker_client.h"
#include "daemon/service/server/scrape.h"

#define NAMING_TIME (3 * SECOND)
#define WRITER_TIME_LIMIT (5 * SECOND)
/* A file rounds times down, so a sample that is yet to be taken may be dated this much earlier. */
#define ROUNDING (2 * MILLISECOND)
/* The store may date a profile this much later; see store.c. */
#define DATE_SHIFT (500 * MILLISECOND)

/* Each copy takes a fork and naming, so the latest serves every query that ends before it does. */
static struct {
	pthread_mutex_t lock;
	int file;
	struct store_span span;
} latest = { .lock = PTHREAD_MUTEX_INITIALIZER, .file = -1 };

static uint64_t date_in_name(uint64_t date)
{
	return date - date % MILLISECOND;
}

/* All copies of a descriptor share one offset, so only one thread at a time may read. */
static int file_parse(int file, struct profile **profile)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	int r = lseek(file, 0, SEEK_SET) < 0 ? error_set(errno, "%m") : pprof_read(file, profile);

	pthread_mutex_unlock(&lock);
	return r;
}

static void latest_renew(const struct request *request)
{
	scoped(profile_drop) struct profile *profile = NULL;

	fd_drop(&latest.file);
	/* The query has just read the clock, and the copy must be complete up to then. */
	nanosleep(&(struct timespec){ .tv_nsec = ROUNDING + MILLISECOND }, NULL);
	latest.file = scrape_await(request, (struct scrape_request){ .naming_time = NAMING_TIME });
	if (latest.file >= 0)
		file_parse(latest.file, &profile);
	if (!profile) {
		fd_drop(&latest.file);
		return;
	}

	uint64_t end = profile->time + MAX((uint64_t)profile->duration, ROUNDING) - ROUNDING;

	latest.span = store_name_format((struct store_span){ profile->time, end }).span;
}

static void open_copy(struct store_view *view, const struct request *request, uint64_t until)
{
	uint64_t start = date_in_name(request->server->status->open_date);

	pthread_mutex_lock(&latest.lock);
	if (latest.file < 0 || latest.span.start != start || latest.span.end < until)
		latest_renew(request);
	view->open_file = latest.file < 0 ? -1 : fcntl(latest.file, F_DUPFD_CLOEXEC, 0);
	view->has_open = view->open_file >= 0;
	if (view->has_open)
		view->open_span = latest.span;
	pthread_mutex_unlock(&latest.lock);
	if (!view->has_open)
		view->missing = "The samples of the open interval could not be read; try again";
}

/* An interval that has ended is in neither place until its writer has finished. */
static void writer_await(struct store_view *view, const struct status *status, uint64_t until)
{
	uint64_t started = status->store_writer_start;

	while (started && status->store_writer_start == started && status->writer_date < until) {
		if (monotonic_now() > started + WRITER_TIME_LIMIT) {
			view->missing =
				"The last interval is still being written, and its samples are missing; try again";
			return;
		}
		nanosleep(&(struct timespec){ .tv_nsec = 5 * MILLISECOND }, NULL);
	}
}

/*
 * The interval may have ended, and been stored, since it was copied. While it is still open, a file
 * of the same dates is an older one, from before the clock was set back.
 */
static bool copy_is_stored(const struct store_view *view, const struct status *status)
{
	struct store_span copy = view->open_span;

	/* The collector starts the writer before it opens the next interval, hence this order. */
	if (!(status->store_writer_start && date_in_name(status->writer_date) == copy.start) &&
	    date_in_name(status->open_date) == copy.start)
		return false;
	array_for_each(file, &view->listing.files) {
		if (file->span.start - copy.start <= DATE_SHIFT && file->span.end >= copy.end)
			return true;
	}
	return false;
}

int store_view_open(struct store_view *view, const struct request *request, uint64_t until)
{
	const struct status *status = request->server->status;

	if (until > date_in_name(status->open_date))
		open_copy(view, request, until);
	writer_await(view, status, until);

	int r = store_list(broker_reader, &view->listing);

	if (r < 0)
		return error_set(EIO, "cannot list the store: %s; check its permissions",
				 strerrordesc_np(-r));
	if (view->has_open && copy_is_stored(view, status)) {
		close(view->open_file);
		view->has_open = false;
	}
	return 0;
}

void store_view_close(struct store_view *view)
{
	store_listing_deinit(&view->listing);
	if (view->has_open)
		close(view->open_file);
}

int store_view_read_open(const struct store_view *view, struct profile **profile)
{
	return file_parse(view->open_file, profile);
}

struct store_span store_view_span(const struct store_view *view, const struct request *request)
{
	const struct store_files *files = &view->listing.files;
	/* If the copy has been stored since, the view lacks the next interval, and must end before
	 * it. */
	struct store_span span = { request->server->status->open_date,
				   view->open_span.end ?: clock_now(CLOCK_REALTIME) - ROUNDING };

	if (files->count) {
		span.start = MIN(span.start, files->items[0].span.start);
		span.end = MAX(span.end, files->items[files->count - 1].span.end);
	}
	return span;
}
