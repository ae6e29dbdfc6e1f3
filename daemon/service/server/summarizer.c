#include "daemon/service/server/summarizer.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/resource.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/service/server/broker_client.h"
#include "daemon/store/summaries.h"

static sem_t wakes;

struct pass {
	struct store_listing listing;
	uint64_t stored_until; /* no later profile is in the store yet */
	uint64_t file_started; /* on this thread's CPU clock */
	int error;	       /* of saving, which ends the pass */
};

static int file_begin(void *pass)
{
	((struct pass *)pass)->file_started = clock_now(CLOCK_THREAD_CPUTIME_ID);
	return 0;
}

/*
 * After an upgrade, a whole store may lack summaries. The thread rests for as long as it works,
 * because capture must fit into the same quota of CPU time.
 */
static int file_end(void *pass, int result)
{
	uint64_t spent = clock_now(CLOCK_THREAD_CPUTIME_ID) - ((struct pass *)pass)->file_started;

	nanosleep(&(struct timespec){ (time_t)(spent / SECOND), (long)(spent % SECOND) }, NULL);
	return result;
}

static void summary_save(struct pass *pass, const char *name, const struct profile *summary)
{
	scoped_fd file = pprof_write_memfd(summary);

	pass->error = file < 0 ? file : broker_save_summary(name, file);
	if (pass->error == 0)
		intern_add_string(&pass->listing.summaries, name);
}

/* Returns false if a profile of the block cannot be read. */
static bool block_summarize(struct pass *pass, struct store_block block, size_t level)
{
	scoped_free char *of_stacks = summary_name(block, level, SUMMARY_STACKS);
	scoped_free char *of_activity = summary_name(block, level, SUMMARY_ACTIVITY);
	struct profile *summaries[SUMMARY_KINDS];

	if (store_listing_has(&pass->listing, of_stacks) &&
	    store_listing_has(&pass->listing, of_activity))
		return true;

	struct range_walk walk = { .reader = broker_reader,
				   .listing = &pass->listing,
				   .levels = level,
				   .before_file = file_begin,
				   .after_file = file_end,
				   .discard = summarizer_discard,
				   .context = pass };
	bool is_whole = summaries_make(walk, block, summaries);

	if (is_whole)
		summary_save(pass, of_activity, summaries[SUMMARY_ACTIVITY]);
	if (is_whole && !pass->error)
		summary_save(pass, of_stacks, summaries[SUMMARY_STACKS]);
	profile_free(summaries[SUMMARY_STACKS]);
	profile_free(summaries[SUMMARY_ACTIVITY]);
	return is_whole;
}

/*
 * A block that is not over yet would soon have more profiles. The store's oldest block would soon
 * have fewer. A block with only one part is no quicker to read than that part.
 */
static bool deserves_summary(const struct pass *pass, struct store_block block, size_t level)
{
	uint64_t length = summary_levels[level].length;
	uint64_t start = block.files->span.start / length * length;
	struct store_block rest = block;

	return start + length <= pass->stored_until &&
	       start >= pass->listing.files.items[0].span.start &&
	       (level ? block_take(&rest, level - 1).count : 1) < block.count;
}

/* Summarizes the newest blocks first, and the parts of each before the whole. */
/* NOLINTNEXTLINE(misc-no-recursion): each call has one level fewer. */
static bool blocks_summarize(struct pass *pass, struct store_block rest, size_t level)
{
	scoped_free ARRAY(struct store_block) blocks = { 0 };
	bool are_all_readable = true;

	while (rest.count)
		array_append(&blocks, block_take(&rest, level));
	while (blocks.count && !pass->error) {
		struct store_block block = blocks.items[--blocks.count];
		bool is_readable = !level || blocks_summarize(pass, block, level - 1);

		if (is_readable && !pass->error && deserves_summary(pass, block, level))
			is_readable = block_summarize(pass, block, level);
		are_all_readable &= is_readable;
	}
	return are_all_readable;
}

static void pass_run(uint64_t stored_until)
{
	struct pass pass = { .stored_until = stored_until };
	const struct store_files *files = &pass.listing.files;

	if (store_list(broker_reader, &pass.listing) == 0)
		blocks_summarize(&pass, (struct store_block){ files->items, files->count },
				 SUMMARY_LEVELS - 1);
	if (pass.error)
		log_message(
			pass.error,
			"warning: cannot save a summary in the store: %m; long ranges are slow until the folder is writable and has room");
	store_listing_deinit(&pass.listing);
	malloc_trim(0);
}

static void *summarizer_run(void *context)
{
	const struct status *status = context;
	uint64_t last_block = UINT64_MAX;

	/* On Linux, this changes only the calling thread. */
	setpriority(PRIO_PROCESS, 0, PRIO_MAX - 1);
	for (;;) {
		if (sem_wait(&wakes) < 0)
			continue;

		uint64_t stored_until = status_unstored_date(status);
		uint64_t block = stored_until / summary_levels[0].length;

		if (take_replacing(last_block, block) != block)
			pass_run(stored_until);
	}
	return NULL;
}

void summarizer_start(const struct status *status)
{
	pthread_t thread;

	sem_init(&wakes, 0, 0);

	int error = pthread_create(&thread, NULL, summarizer_run, (void *)status);

	if (error)
		log_message(
			error,
			"warning: cannot start the thread for summaries: %m; long ranges are slow until the limit on tasks is raised");
}

void summarizer_wake(void)
{
	sem_post(&wakes);
}

void summarizer_discard(const char *name)
{
	broker_save_summary(name, -1);
}
