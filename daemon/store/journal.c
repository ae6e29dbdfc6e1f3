#include "daemon/store/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/parse.h"
#include "daemon/os/sysctl.h"

#define HEADER_START "unspool-journal-1"
#define ENTRY_FORMAT "%" PRIu64 " %" PRId64 " %c %s\n"
#define LINE_SIZE 256
/* The limit on numbers and times in the file. It is far beyond any real one, and safe to add. */
#define MAX_VALUE (INT64_C(1) << 50)
/* The file is rewritten once a fifth of its lines, and at least this many, name deleted files. */
#define MIN_STALE_LINES 64

void journal_deinit(struct journal *journal)
{
	free(journal->entries.items);
}

int64_t journal_now(void)
{
	return (int64_t)(clock_now(CLOCK_BOOTTIME) / MILLISECOND);
}

uint64_t journal_age(const struct journal_entry *entry)
{
	uint64_t milliseconds = MAX(journal_now() - entry->ended, 0);

	return MIN(milliseconds, UINT64_MAX / 2 / MILLISECOND) * MILLISECOND;
}

static char *boot_id_read(void)
{
	scoped_free char *id = first_line_read("/proc/sys/kernel/random/boot_id");

	return *id ? take(id) : string_format("unknown");
}

/* Returns whether @line has exactly @count words and a newline. A crash can leave one without. */
static bool words_split(char *line, char **words, size_t count)
{
	char *rest = strchr(line, '\n') ? line : NULL;

	for (size_t i = 0; i < count; i++)
		words[i] = strsep(&rest, " \n");
	return rest && !*rest;
}

/* Sets *@is_this_boot to whether the journal's times count from the present boot. */
static bool header_parse(struct journal *journal, char *line, bool *is_this_boot)
{
	scoped_free char *boot = boot_id_read();
	char *words[6];

	if (!words_split(line, words, 6) || strcmp(words[0], HEADER_START) != 0)
		return false;
	*is_this_boot = !strcmp(words[2], boot);
	return parse_number(words[3], 0, UINT64_MAX, &journal->run) &&
	       parse_number(words[4], 0, MAX_VALUE, &journal->first_of_run) &&
	       parse_number(words[5], 0, MAX_VALUE, &journal->next_number) &&
	       parse_number(words[1], 1, UINT64_MAX, &journal->id);
}

/* Leaves the file's span unset. */
static bool entry_parse(char *line, struct journal_entry *entry)
{
	char *words[4];
	uint64_t magnitude;

	if (!words_split(line, words, 4) || !parse_number(words[0], 0, MAX_VALUE, &entry->number) ||
	    !parse_number(words[1] + (*words[1] == '-'), 0, MAX_VALUE, &magnitude))
		return false;
	entry->ended = *words[1] == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
	entry->timing = (enum journal_timing)words[2][0];
	return (entry->timing == TIMING_EXACT || entry->timing == TIMING_EARLIER_BOOT ||
		entry->timing == TIMING_FROM_NAME) &&
	       memccpy(entry->file.name, words[3], '\0', sizeof(entry->file.name));
}

/* Shifts the times of an earlier boot as if this boot began at @latest, the last of them. */
static void times_rebase(struct journal *journal, int64_t latest)
{
	array_for_each(entry, &journal->entries) {
		entry->ended = MAX(entry->ended - latest, -MAX_VALUE);
		if (entry->timing == TIMING_EXACT)
			entry->timing = TIMING_EARLIER_BOOT;
	}
	journal->is_saved = false;
}

/* A damaged line is skipped. Its profile is then added again, like any file without an entry. */
static void lines_read(struct journal *journal, FILE *file)
{
	char line[LINE_SIZE];
	bool is_this_boot;
	int64_t latest = 0;
	uint64_t least_number = 0;

	if (!fgets(line, sizeof(line), file) || !header_parse(journal, line, &is_this_boot))
		return;
	journal->is_saved = true;
	for (struct journal_entry entry = { 0 }; fgets(line, sizeof(line), file);) {
		if (!entry_parse(line, &entry) || entry.number < least_number) {
			journal->is_saved = false;
			continue;
		}
		array_append(&journal->entries, entry);
		least_number = entry.number + 1;
		latest = MAX(latest, entry.ended);
	}
	journal->line_count = journal->entries.count;
	journal->next_number = MAX(journal->next_number, least_number);
	if (!is_this_boot || latest > journal_now())
		times_rebase(journal, latest);
}

static int name_compare(const void *name, const void *file)
{
	return strcmp(name, ((const struct store_file *)file)->name);
}

static const struct store_file *file_find(const struct store_files *files, const char *name)
{
	if (!files->items)
		return NULL;
	return bsearch(name, files->items, files->count, sizeof(*files->items), name_compare);
}

/* Removes the entries that have no file in @files, and from @files those that have an entry. */
static void entries_match(struct journal *journal, struct store_files *files)
{
	scoped_free struct journal_entry **entry_of_file =
		new_array(struct journal_entry *, files->count);
	size_t kept = 0, left = 0;

	array_for_each(entry, &journal->entries) {
		const struct store_file *file = file_find(files, entry->file.name);

		entry->file = file ? *file : (struct store_file){ 0 };
		if (!file)
			continue;

		/* The name of a deleted profile may have been used again. */
		struct journal_entry *earlier =
			take_replacing(entry_of_file[file - files->items], entry);

		if (earlier)
			earlier->file.name[0] = '\0';
	}
	array_for_each(entry, &journal->entries) {
		if (entry->file.name[0])
			journal->entries.items[kept++] = *entry;
	}
	journal->entries.count = kept;
	array_for_each(file, files) {
		if (!entry_of_file[file - files->items])
			files->items[left++] = *file;
	}
	files->count = left;
}

/*
 * A profile is in the folder before it is in the journal. Since the folder is listed second, an
 * entry without a file is always that of a deleted profile.
 */
static int journal_load(struct journal *journal, struct store_reader reader,
			struct store_files *unknown)
{
	int fd = reader.open(reader.folder, JOURNAL_FILE);
	scoped(file_drop) FILE *file = fd < 0 ? NULL : allocated(fdopen(fd, "r"));

	if (fd < 0 && fd != -ENOENT)
		return fd;
	if (file)
		lines_read(journal, file);
	if (file && ferror(file))
		return -EIO;

	int r = store_files_list(reader, unknown);

	if (r == 0)
		entries_match(journal, unknown);
	return r;
}

int journal_read(struct journal *journal, struct store_reader reader)
{
	scoped_free struct store_files unknown = { 0 };

	return journal_load(journal, reader, &unknown);
}

static int journal_print(const void *context, int fd)
{
	const struct journal *journal = context;
	scoped(file_drop) FILE *out = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
	scoped_free char *boot = boot_id_read();

	if (!out)
		return -errno;
	fprintf(out, HEADER_START " %" PRIu64 " %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
		journal->id, boot, journal->run, journal->first_of_run, journal->next_number);
	array_for_each(entry, &journal->entries)
		fprintf(out, ENTRY_FORMAT, entry->number, entry->ended, entry->timing,
			entry->file.name);
	return fflush(out) || ferror(out) ? -(errno ?: EIO) : 0;
}

static void failure_warn(int error)
{
	log_message(
		error,
		"warning: cannot update the store's " JOURNAL_FILE
		": %m; new profiles are not pushed, and old ones may be kept, until it is a regular file in a writable folder with room");
}

static void journal_save(struct journal *journal, int folder)
{
	int r = store_file_write(folder, JOURNAL_FILE, journal_print, journal);

	journal->is_saved = r == 0;
	journal->line_count = journal->entries.count;
	if (r < 0)
		failure_warn(r);
}

/*
 * Only their dates tell how old these files are, and the clock may be wrong right now. So the
 * newest that is not dated in the future counts as new, and the others are as much older than that
 * one as their names say.
 */
static void unknown_files_add(struct journal *journal, const struct store_files *files, int64_t now)
{
	uint64_t date = clock_now(CLOCK_REALTIME), newest = 0;

	array_for_each(file, files) {
		if (file->span.start <= date)
			newest = MAX(newest, MIN(file->span.end, date));
	}
	array_for_each(file, files) {
		uint64_t age = newest - MIN(newest, file->span.end);

		array_append(&journal->entries,
			     (struct journal_entry){ journal->next_number++,
						     now - (int64_t)(age / MILLISECOND),
						     TIMING_FROM_NAME, *file });
	}
}

void journal_open(struct journal *journal, int folder, uint64_t run, int64_t now)
{
	scoped_free struct store_files unknown = { 0 };
	int r = journal_load(journal, store_reader_direct(folder), &unknown);

	/* An `id` of 0 keeps journal_add() from replacing a file that may be readable later. */
	if (r < 0) {
		journal->entries.count = journal->id = 0;
		journal->is_saved = false;
		store_files_list(store_reader_direct(folder), &unknown);
		unknown_files_add(journal, &unknown, now);
		failure_warn(r);
		return;
	}

	size_t stale = journal->line_count - journal->entries.count;
	bool is_new_run = !journal->id || journal->run != run;

	while (!journal->id)
		journal->id = (uint64_t)arc4random() << 32 | arc4random();
	unknown_files_add(journal, &unknown, now);
	if (is_new_run) {
		journal->run = run;
		journal->first_of_run = journal->next_number;
	}
	if (!journal->is_saved || is_new_run || unknown.count ||
	    stale > MAX(MIN_STALE_LINES, journal->line_count / 5))
		journal_save(journal, folder);
}

/* The folder's owner need not be root, and may have put anything under that name. */
static bool entry_append(int folder, const struct journal_entry *entry)
{
	scoped_fd fd = openat(folder, JOURNAL_FILE,
			      O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
	       dprintf(fd, ENTRY_FORMAT, entry->number, entry->ended, entry->timing,
		       entry->file.name) > 0 &&
	       !fdatasync(fd);
}

void journal_add(struct journal *journal, int folder, const struct store_file *file, int64_t ended)
{
	struct journal_entry entry = { journal->next_number++, ended, TIMING_EXACT, *file };

	array_append(&journal->entries, entry);
	if (journal->is_saved && entry_append(folder, &entry))
		journal->line_count++;
	else if (journal->id)
		journal_save(journal, folder);
}
