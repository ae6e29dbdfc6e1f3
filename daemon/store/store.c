#include "daemon/store/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/formats/pprof_write.h"
#include "daemon/os/output_file.h"
#include "daemon/os/paths.h"
#include "daemon/os/retry.h"
#include "daemon/profile/times.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define FOLDER_MODE 0750
/* Push dates the parts of a profile a millisecond apart. This spacing leaves room for them. */
#define DATE_SPACING (250 * MILLISECOND)

static int folders_make(const char *dir)
{
	scoped_free char *path = string_format("%s/", dir);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (access(path, F_OK) < 0 && mkdir(path, FOLDER_MODE) < 0 && errno != EEXIST)
			return -1;
	}
	return 0;
}

static void temporaries_remove(int folder)
{
	scoped(dir_drop) DIR *listing = fdopendir(openat(folder, ".", FOLDER_FLAGS));

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (output_file_is_temporary(entry->d_name))
			unlinkat(folder, entry->d_name, 0);
	}
}

int store_open(struct store *store, const char *dir)
{
	scoped_fd folder = folders_make(dir) < 0 ? -1 : open(dir, FOLDER_FLAGS);
	scoped_fd lock = folder < 0 ? -1 : openat(folder, ".", FOLDER_FLAGS);

	if (lock < 0)
		return error_set(errno,
				 "cannot keep profiles in %s: %m; choose another folder with --dir",
				 dir);
	if (retry_while_busy(EWOULDBLOCK, flock(lock, LOCK_EX | LOCK_NB)) < 0) {
		if (errno != EWOULDBLOCK)
			return error_set(
				errno, "cannot lock %s: %m; choose another folder with --dir", dir);
		return error_set(
			errno,
			"another daemon already uses %s; stop it, or choose another folder with --dir",
			dir);
	}
	temporaries_remove(folder);
	store->path = descriptor_path(folder);
	store->folder = take_fd(folder);
	store->lock = take_fd(lock);
	return 0;
}

void store_close(struct store *store)
{
	fd_drop(&store->folder);
	fd_drop(&store->lock);
	free(take(store->path));
}

bool store_is_at(const struct store *store, const char *dir)
{
	struct stat named;

	return !stat(dir, &named) && path_is_file(store->folder, "", &named);
}

bool store_has_moved(const struct store *store)
{
	scoped_free char *path = descriptor_path(store->folder);

	return strcmp(path ?: "", store->path ?: "") != 0;
}

int store_prepare_replacement(const struct store *store, const char *dir)
{
	struct stat old, named;
	bool is_missing = access(dir, F_OK) < 0;

	if (folders_make(dir) < 0 || stat(dir, &named) < 0)
		return -errno;
	if (!S_ISDIR(named.st_mode))
		return -ENOTDIR;
	if (access(dir, W_OK) < 0)
		return -errno;

	scoped_fd made = is_missing ? open(dir, FOLDER_FLAGS | O_NOFOLLOW) : -1;

	if (made >= 0 && !fstat(store->folder, &old) &&
	    (fchmod(made, old.st_mode & ALLPERMS) < 0 || fchown(made, old.st_uid, old.st_gid) < 0))
		log_warning("cannot give %s the owner and mode that it had: %m; set them by hand",
			    dir);
	return 0;
}

/*
 * After the clock is set back, a profile can start when an earlier one does. It would then replace
 * that file, or Pyroscope would drop it as a duplicate. Successive profiles are always far enough
 * apart, because the spacing is at most a quarter of either's length.
 */
static uint64_t free_date_find(const struct journal *journal, uint64_t date, uint64_t duration)
{
	for (uint64_t tried = UINT64_MAX; tried != date;) {
		tried = date;
		array_for_each(entry, &journal->entries) {
			struct store_span other = entry->file.span;
			uint64_t spacing =
				MIN(MIN(duration, other.end - other.start) / 4, DATE_SPACING);

			spacing = MAX(spacing - spacing % MILLISECOND, MILLISECOND);
			if (date + spacing >= other.start + MILLISECOND &&
			    date < other.start + spacing)
				date = other.start + spacing;
		}
	}
	return date;
}

static int profile_write(const void *profile, int fd)
{
	return pprof_write(profile, fd);
}

int store_write(int folder, struct journal *journal, struct profile *profile, int64_t ended)
{
	profile_move(profile, (int64_t)free_date_find(journal, profile->time, profile->duration));

	struct store_file file = store_name_format(
		(struct store_span){ profile->time, profile->time + profile->duration });
	int r = store_file_write(folder, file.name, profile_write, profile);

	if (r < 0)
		return r;
	if (fsync(folder) < 0)
		log_warning(
			"cannot sync the store's folder: %m; a power cut may lose its newest files");
	journal_add(journal, folder, &file, ended);
	return 0;
}
