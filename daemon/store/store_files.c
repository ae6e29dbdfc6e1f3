#include "daemon/store/store_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/formats/pprof_read.h"
#include "daemon/os/output_file.h"
#include "daemon/os/paths.h"

#define FILE_MODE 0640
#define MAX_PUSH_FILE_SIZE (1 << 20)

static bool is_push_file(const char *name)
{
	return text_starts_with(name, PUSH_FILE_PREFIX) && !strchr(name, '/');
}

static bool is_summary(const char *name)
{
	return text_starts_with(name, SUMMARY_FILE_PREFIX) && !strchr(name, '/');
}

int store_file_open(int folder, const char *name)
{
	int fd;

	if (!strcmp(name, "."))
		fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	else if (is_push_file(name) || is_summary(name) || !strcmp(name, JOURNAL_FILE) ||
		 store_name_parse(name, &(struct store_span){ 0 }))
		fd = regular_file_open(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC),
				       &(struct stat){ 0 });
	else
		return -EPERM;
	return fd < 0 ? -errno : fd;
}

static int file_compare(const void *left, const void *right)
{
	const struct store_file *a = left, *b = right;

	return strcmp(a->name, b->name);
}

int store_list(struct store_reader reader, struct store_listing *found)
{
	int fd = reader.open(reader.folder, ".");

	if (fd < 0)
		return fd;

	scoped(dir_drop) DIR *listing = allocated(fdopendir(fd));
	struct store_span span;

	for (const struct dirent *entry; (entry = readdir(listing));) {
		if (entry->d_type != DT_REG && entry->d_type != DT_UNKNOWN)
			continue;
		if (is_summary(entry->d_name))
			intern_add_string(&found->summaries, entry->d_name);
		else if (store_name_parse(entry->d_name, &span))
			array_append(&found->files, store_name_format(span));
	}
	array_sort(&found->files, file_compare);
	return 0;
}

void store_listing_deinit(struct store_listing *listing)
{
	free(listing->files.items);
	intern_deinit(&listing->summaries);
}

int store_files_list(struct store_reader reader, struct store_files *files)
{
	struct store_listing listing = { .files = *files };
	int r = store_list(reader, &listing);

	*files = listing.files;
	intern_deinit(&listing.summaries);
	return r;
}

int store_profile_read(int fd, struct profile **result)
{
	scoped(profile_drop) struct profile *profile = NULL;
	int r = pprof_read(fd, &profile);

	if (r < 0)
		return r;
	if (!profile->sample_types.count)
		return error_set(EBADMSG, "it is empty");
	*result = take(profile);
	return 0;
}

int store_read(struct store_reader reader, const char *name, struct profile **result)
{
	scoped_fd fd = reader.open(reader.folder, name);

	return fd < 0 ? error_set(fd, "%m") : store_profile_read(fd, result);
}

/* The folder's owner and group decide who may read profiles. No other group may get access. */
static void access_set(int fd, const struct stat *folder)
{
	struct stat file;

	/* This fails only where files have no modes of their own. */
	fchmod(fd, FILE_MODE);
	if (fstat(fd, &file) < 0 ||
	    (file.st_uid == folder->st_uid && file.st_gid == folder->st_gid) ||
	    fchown(fd, folder->st_uid, folder->st_gid) == 0)
		return;
	log_warning(
		"cannot give profiles the owner and group of their folder (%u:%u): %m; allow CAP_CHOWN, or give the folder to %u:%u",
		folder->st_uid, folder->st_gid, geteuid(), getegid());
	if (file.st_gid != folder->st_gid && fchown(fd, -1, folder->st_gid) < 0)
		fchmod(fd, FILE_MODE & S_IRWXU);
}

struct owned_content {
	int (*write)(const void *content, int fd);
	const void *content;
	struct stat folder;
};

static int owned_content_write(const void *context, int fd)
{
	const struct owned_content *owned = context;

	access_set(fd, &owned->folder);
	return owned->write(owned->content, fd);
}

int store_file_write(int folder, const char *name, int (*write)(const void *content, int fd),
		     const void *content)
{
	struct output_file output = { .folder = folder, .stream = -1, .name = (char *)name };
	struct owned_content owned = { .write = write, .content = content };

	if (fstat(folder, &owned.folder) < 0)
		return -errno;
	return output_file_write(&output, owned_content_write, &owned);
}

static int text_write(const void *text, int fd)
{
	return dprintf(fd, "%s", (const char *)text) < 0 ? -errno : 0;
}

int store_push_file_save(int folder, const char *name, const char *text)
{
	struct output_file output = { .folder = folder, .stream = -1, .name = (char *)name };

	if (!is_push_file(name))
		return -EPERM;
	if (strlen(text) > MAX_PUSH_FILE_SIZE)
		return -EFBIG;
	return output_file_write(&output, text_write, text);
}

static int bytes_write(const void *content, int fd)
{
	const struct iovec *bytes = content;
	ssize_t written = writev(fd, bytes, 1);

	return written < 0 ? -errno : (size_t)written < bytes->iov_len ? -ENOSPC : 0;
}

int store_summary_save(int folder, const char *name, const void *content, size_t size)
{
	if (!is_summary(name))
		return -EPERM;
	if (size > MAX_SUMMARY_SIZE)
		return -EFBIG;
	if (!size)
		return unlinkat(folder, name, 0) < 0 ? -errno : 0;
	return store_file_write(folder, name, bytes_write,
				&(struct iovec){ (void *)content, size });
}
