#include "daemon/service/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/log.h"
#include "daemon/export/output_file.h"
#include "daemon/export/pprof_read.h"
#include "daemon/export/pprof_write.h"
#include "daemon/process/paths.h"
#include "daemon/service/broker.h"
#include "daemon/service/patience.h"
#include "daemon/service/store_name.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static int folders_make(const char *dir)
{
	scoped_free char *path = string_format("%s/", dir);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (access(path, F_OK) < 0 && mkdir(path, 0777) < 0 && errno != EEXIST)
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
		return log_error(errno,
				 "cannot keep profiles in %s: %m; choose another folder with --dir",
				 dir);
	if (after_predecessor(EWOULDBLOCK, flock(lock, LOCK_EX | LOCK_NB)) < 0)
		return errno == EWOULDBLOCK
			       ? log_error(
					 errno,
					 "another daemon already uses %s; stop it, or choose another folder with --dir",
					 dir)
			       : log_error(errno,
					   "cannot lock %s: %m; choose another folder with --dir",
					   dir);
	temporaries_remove(folder);
	*store = (struct store){ take_fd(folder), take_fd(lock) };
	return 0;
}

void store_close(struct store *store)
{
	fd_drop(&store->folder);
	fd_drop(&store->lock);
}

bool store_is_at(const struct store *store, const char *dir)
{
	struct stat open, named;

	return !fstat(store->folder, &open) && !stat(dir, &named) && open.st_dev == named.st_dev &&
	       open.st_ino == named.st_ino;
}

struct content {
	const struct profile *profile;
	struct stat folder;
};

/* The folder's owner and group say who may read profiles. */
static int content_write(const void *context, int fd)
{
	const struct content *content = context;

	if (fchown(fd, content->folder.st_uid, content->folder.st_gid) < 0)
		errno = 0; /* some file systems have no owners */
	return pprof_write(content->profile, fd);
}

int store_write(const struct store *store, const struct profile *profile)
{
	struct store_file file = store_name_format(
		(struct store_span){ profile->time, profile->time + profile->duration });
	struct output_file output = { .folder = store->folder, .stream = -1, .name = file.name };
	struct content content = { .profile = profile };
	int r = fstat(store->folder, &content.folder) < 0
			? -errno
			: output_file_write(&output, content_write, &content);

	if (r == 0 && fsync(store->folder) < 0)
		log_warning(
			"cannot sync the store's folder: %m; a power cut may lose its newest files");
	return r;
}

void store_prune(const struct store *store, const struct store_config *limits,
		 struct status *status)
{
	scoped_free struct store_files files = { 0 };
	uint64_t now = clock_now(CLOCK_REALTIME), kept = 0, bytes = 0;
	bool full = false;

	if (store_files_list(store->folder, 0, UINT64_MAX, &files) < 0)
		return;
	for (size_t i = files.count; i--;) {
		const struct store_file *file = &files.items[i];
		struct stat found;

		if (fstatat(store->folder, file->name, &found, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(found.st_mode))
			continue;
		full |= kept && (bytes + found.st_size > limits->max_size ||
				 (file->span.end < now && now - file->span.end > limits->max_age));
		if (full && unlinkat(store->folder, file->name, 0) == 0) {
			status->store_deletions++;
			continue;
		}
		kept++;
		bytes += found.st_size;
	}
	status->store_files = kept;
	status->store_bytes = bytes;
}

int store_read(int folder, const char *name, struct profile **result, char **error)
{
	scoped_fd fd = broker_open(folder, name);

	if (fd < 0)
		return errno == ENOENT ? -ENOENT : error_set(error, EIO, "%m");
	return pprof_read(fd, result, error);
}
