#include "daemon/os/output_file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/memory.h"
#include "daemon/base/parse.h"
#include "daemon/os/file_access.h"
#include "daemon/os/paths.h"

#define TEMPORARY_PREFIX ".unspool-"
#define TEMPORARY_DIGITS 16

bool output_file_is_temporary(const char *name)
{
	size_t prefix = strlen(TEMPORARY_PREFIX);

	return strlen(name) == prefix + TEMPORARY_DIGITS &&
	       !strncmp(name, TEMPORARY_PREFIX, prefix) &&
	       strspn(name + prefix, "0123456789abcdef") == TEMPORARY_DIGITS;
}

/*
 * In a folder such as /tmp, anyone can make a file of the name that we are about to write, in order
 * to become the owner of our output. The kernel's fs.protected_regular applies the same test.
 */
static bool is_owned_by_another_user(const struct output_file *output, const struct stat *file)
{
	struct stat folder;
	uid_t caller;
	gid_t group;

	if (file->st_uid == geteuid() || (sudo_caller(&caller, &group) && file->st_uid == caller))
		return false;
	return fstat(output->folder, &folder) < 0 ||
	       ((folder.st_mode & S_ISVTX) && (folder.st_mode & (S_IWGRP | S_IWOTH)) &&
		file->st_uid != folder.st_uid);
}

static bool keeps_access(const struct output_file *output, const struct stat *earlier)
{
	/*
	 * If a public file of root's became private and stayed root's, sudo's caller would lose it.
	 */
	if (output->is_private && earlier->st_uid == geteuid() &&
	    (earlier->st_mode & (S_IRGRP | S_IROTH)))
		return false;
	return !is_owned_by_another_user(output, earlier);
}

static int temporary_create(const struct output_file *output, char **name)
{
	scoped_fd earlier = openat(output->folder, output->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	bool replaces = earlier >= 0 && !fstat(earlier, &status) && S_ISREG(status.st_mode);

	*name = string_format(TEMPORARY_PREFIX "%08" PRIx32 "%08" PRIx32, arc4random(),
			      arc4random());

	scoped_fd fd = openat(output->folder, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			      replaces || output->is_private ? 0600 : 0666);
	int r = fd < 0 ? -errno : 0;

	if (r == 0 && replaces && keeps_access(output, &status))
		r = file_access_copy(fd, earlier, output->is_private);
	else if (r == 0)
		file_give_to_caller(fd);
	if (r < 0)
		output_file_discard(output, name);
	return r < 0 ? r : take_fd(fd);
}

int output_file_start(const struct output_file *output, char **temporary)
{
	struct stat status;

	*temporary = NULL;
	if (output->stream < 0)
		return temporary_create(output, temporary);
	/* A stream is a regular file if the shell has created it for `> FILE`. */
	if (output->is_private && !fstat(output->stream, &status) && S_ISREG(status.st_mode))
		fchmod(output->stream, status.st_mode & S_IRWXU);

	int fd = fcntl(output->stream, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
}

int output_file_publish(const struct output_file *output, char **temporary)
{
	if (*temporary && renameat(output->folder, *temporary, output->folder, output->name) < 0)
		return -errno;
	free(take(*temporary));
	return 0;
}

void output_file_discard(const struct output_file *output, char **temporary)
{
	if (*temporary)
		unlinkat(output->folder, *temporary, 0);
	free(take(*temporary));
}

static int folder_open(struct output_file *output, const char *path)
{
	const char *name = basename(path);
	scoped_free char *folder = string_format("%.*s.", (int)(name - path), path);

	if (!*name)
		return *path ? -EISDIR : -ENOENT;
	output->name = allocated(strdup(name));
	output->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return output->folder < 0 ? -errno : 0;
}

/*
 * Returns the descriptor that @path names, as /dev/stdout does, or -1. Such a path is written in
 * place, since replacing its file would defeat a shell's ">>".
 */
static int descriptor_named(const char *path)
{
	uint64_t fd;

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	if (strncmp(path, "/dev/fd/", 8) != 0 && strncmp(path, "/proc/self/fd/", 14) != 0)
		return -1;
	return parse_number(basename(path), 0, INT_MAX, &fd) ? (int)fd : -1;
}

static int destination_open(struct output_file *output, const char *path)
{
	int named = descriptor_named(path);

	if (named >= 0) {
		output->stream = fcntl(named, F_DUPFD_CLOEXEC, 0);
		if (output->stream < 0)
			return -errno;
		return (fcntl(output->stream, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
	}

	/* The kernel resolves any symbolic link, so that fs.protected_symlinks applies. */
	scoped_fd existing = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (existing < 0)
		return errno == ENOENT ? folder_open(output, path) : -errno;
	if (!fstat(existing, &status) && S_ISREG(status.st_mode)) {
		scoped_free char *target = descriptor_path(existing);

		return folder_open(output, target ?: path);
	}
	output->stream = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	return output->stream < 0 ? -errno : 0;
}

bool output_file_stat(const struct output_file *output, struct stat *status)
{
	return output->stream >= 0 ? !fstat(output->stream, status)
				   : !fstatat(output->folder, output->name, status, 0);
}

bool path_is_file(int folder, const char *path, const struct stat *file)
{
	struct stat status;

	return !fstatat(folder, path, &status, AT_EMPTY_PATH) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

int output_file_read_earlier(const struct output_file *output)
{
	struct stat status;

	if (!output->name)
		return -1;
	return regular_file_open(openat(output->folder, output->name, O_PATH | O_CLOEXEC), &status);
}

bool output_file_shares(const struct output_file *output, int fd)
{
	struct stat status;

	return output_file_stat(output, &status) && !S_ISCHR(status.st_mode) &&
	       path_is_file(fd, "", &status);
}

static bool is_program(const struct output_file *output)
{
	scoped_fd fd = output_file_read_earlier(output);
	char head[SELFMAG];

	return fd >= 0 && read(fd, head, sizeof(head)) == sizeof(head) &&
	       (!memcmp(head, ELFMAG, SELFMAG) || !memcmp(head, "#!", 2));
}

/* Returns why the existing file must not be replaced, or NULL. rename() would ignore its mode. */
static const char *earlier_protection(const struct output_file *output)
{
	struct stat status;

	if (output->stream >= 0 || !output_file_stat(output, &status))
		return NULL;
	if (is_program(output))
		return "it is a program";
	if (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) ||
	    (faccessat(output->folder, output->name, W_OK, AT_EACCESS) < 0 && errno == EACCES))
		return "it is read-only";
	return NULL;
}

/* Makes a file as output_file_write() will, and removes it. */
static int folder_probe(const struct output_file *output)
{
	char *temporary = NULL;
	scoped_fd fd = output_file_start(output, &temporary);

	output_file_discard(output, &temporary);
	return fd < 0 ? fd : 0;
}

int output_file_open(struct output_file *output, const char *path, const char *flag)
{
	*output = (struct output_file){ .folder = -1, .stream = -1, .path = path, .flag = flag };

	int r = destination_open(output, path);
	const char *protection = r == 0 ? earlier_protection(output) : NULL;
	struct stat status;

	if (r == 0 && !protection) {
		r = folder_probe(output);
		if (r == -EPERM && output_file_stat(output, &status) && status.st_uid != geteuid())
			protection = "its owner could not be kept";
	}
	if (protection)
		return error_set(
			EPERM,
			"will not replace %s: %s; choose another file with %s, or remove it first",
			path, protection, flag);
	if (r < 0)
		return error_set(r, "cannot write %s: %m; choose another file with %s", path, flag);
	return 0;
}

void output_file_close(struct output_file *output)
{
	fd_drop(&output->folder);
	fd_drop(&output->stream);
	free(take(output->name));
}

static int write_and_sync(int fd, int (*write)(const void *content, int fd), const void *content)
{
	int r = write(content, fd);

	if (r < 0)
		return r;
	return fsync(fd) < 0 ? -errno : 0;
}

int output_file_write(const struct output_file *output, int (*write)(const void *content, int fd),
		      const void *content)
{
	char *temporary = NULL;
	scoped_fd fd = output_file_start(output, &temporary);

	error_forget();
	if (fd < 0)
		return fd;
	if (!temporary)
		return write(content, fd);

	int r = write_and_sync(fd, write, content);

	if (r == 0)
		r = output_file_publish(output, &temporary);
	output_file_discard(output, &temporary);
	return r;
}

bool output_files_collide(const struct output_file *a, const struct output_file *b)
{
	struct stat first, second;
	bool both_exist = output_file_stat(a, &first) && output_file_stat(b, &second);

	if (!both_exist && (!a->name || !b->name || strcmp(a->name, b->name) != 0 ||
			    fstat(a->folder, &first) < 0 || fstat(b->folder, &second) < 0))
		return false;
	return first.st_dev == second.st_dev && first.st_ino == second.st_ino &&
	       !S_ISCHR(first.st_mode);
}

char *output_file_rescue(const char *suffix, int (*write)(const void *content, int fd),
			 const void *content)
{
	scoped_free char *path =
		string_format("%s/unspool-XXXXXX%s", getenv("TMPDIR") ?: P_tmpdir, suffix);
	scoped_fd fd = mkostemps(path, (int)strlen(suffix), O_CLOEXEC);

	if (fd < 0)
		return NULL;
	file_give_to_caller(fd);
	if (write_and_sync(fd, write, content) == 0)
		return take(path);
	unlink(path);
	return NULL;
}
