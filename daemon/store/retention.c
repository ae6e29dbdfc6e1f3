#include "daemon/store/retention.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/store/summary_names.h"

struct candidate {
	const struct journal_entry *entry;
	/* Only the file's date is known, and that is in the future, so it may be of any age. */
	bool is_misdated;
};

struct deletions {
	uint64_t count, bytes;
	const char *first, *last; /* by date */
};

/* Sorts the profiles in the order in which they are to be deleted. */
static int candidate_compare(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->is_misdated, a->is_misdated) ?:
	       COMPARE(a->entry->ended, b->entry->ended) ?:
	       COMPARE(a->entry->number, b->entry->number);
}

static void deletion_note(struct deletions *deletions, const char *name, uint64_t size)
{
	deletions->count++;
	deletions->bytes += size;
	if (!deletions->first || strcmp(name, deletions->first) < 0)
		deletions->first = name;
	if (!deletions->last || strcmp(name, deletions->last) > 0)
		deletions->last = name;
}

/* The text is coarse, so that a warning reads the same each time and is not logged again. */
static char *duration_text(uint64_t duration)
{
	uint64_t unit = duration >= 2 * DAY ? DAY : duration >= 2 * HOUR ? HOUR : MINUTE;
	const char *name = unit == DAY ? "day" : unit == HOUR ? "hour" : "minute";

	return string_format("%" PRIu64 " %s%s", duration / unit, name,
			     duration / unit == 1 ? "" : "s");
}

static double mebibytes(uint64_t bytes)
{
	return (double)bytes / (1 << 20);
}

static void deletions_log(const struct deletions *deletions, const char *dir, const char *reason)
{
	if (deletions->count)
		log_message(0, "deleted %" PRIu64 " profile%s (%.1f MB) %s from %s: %s%s%s",
			    deletions->count, deletions->count == 1 ? "" : "s",
			    mebibytes(deletions->bytes), reason, dir, deletions->first,
			    deletions->count == 1 ? "" : " to ",
			    deletions->count == 1 ? "" : deletions->last);
}

static void short_history_warn(const struct retention_limits *limits, uint64_t history)
{
	scoped_free char *kept = duration_text(history), *wanted = duration_text(limits->max_age);

	log_warning(
		"max-size (%g MB) holds only %s of profiles, though max-age is %s; raise max-size to keep them that long",
		mebibytes(limits->max_size), kept, wanted);
}

/*
 * An estimated age counts only if the journal could be saved. Otherwise it is estimated again each
 * time, from a clock that may have been set wrong.
 */
static bool is_expired(const struct journal *journal, const struct journal_entry *entry,
		       uint64_t max_age)
{
	return journal_age(entry) > max_age &&
	       (journal->is_saved || entry->timing != TIMING_FROM_NAME);
}

struct retention_result retention_apply(int folder, const struct journal *journal,
					const struct retention_limits *limits,
					const char *logged_dir)
{
	scoped_free ARRAY(struct candidate) candidates = { 0 };
	struct deletions by_age = { 0 }, by_size = { 0 };
	uint64_t date = clock_now(CLOCK_REALTIME), kept = 0, history = 0;
	scoped(summary_sizes_deinit) struct summary_sizes summaries = summaries_prune(folder);
	uint64_t profile_bytes = 0, summary_bytes = 0;
	bool is_full = false, is_cut_short = false;

	array_for_each(entry, &journal->entries)
		array_append(&candidates,
			     (struct candidate){ entry, entry->timing == TIMING_FROM_NAME &&
								entry->file.span.start > date });
	array_sort(&candidates, candidate_compare);
	for (size_t i = candidates.count; i--;) {
		const struct journal_entry *entry = candidates.items[i].entry;
		const struct store_file *file = &entry->file;
		struct stat found;

		if (fstatat(folder, file->name, &found, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(found.st_mode))
			continue;

		bool expired = kept && is_expired(journal, entry, limits->max_age);
		/* A summary takes room only if its oldest profile is kept, so it counts there. */
		uint64_t with_summaries =
			summary_bytes + summary_bytes_from(&summaries, file->name);

		is_full |= kept && !expired &&
			   profile_bytes + found.st_size + with_summaries > limits->max_size;
		if ((expired || is_full) && unlinkat(folder, file->name, 0) == 0) {
			deletion_note(expired ? &by_age : &by_size, file->name, found.st_size);
			is_cut_short |= !expired && !candidates.items[i].is_misdated;
			continue;
		}
		kept++;
		profile_bytes += found.st_size;
		summary_bytes = with_summaries;
		if (!candidates.items[i].is_misdated)
			history = journal_age(entry) + (file->span.end - file->span.start);
	}
	if (by_age.count || by_size.count) {
		summary_sizes_deinit(&summaries);
		summaries = summaries_prune(folder);
	}
	if (logged_dir) {
		deletions_log(&by_age, logged_dir, "older than max-age");
		deletions_log(&by_size, logged_dir, "beyond max-size");
	}
	if (is_cut_short)
		short_history_warn(limits, history);
	return (struct retention_result){ by_age.count + by_size.count, kept,
					  profile_bytes + summaries.total };
}
