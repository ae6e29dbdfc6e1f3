#include "daemon/export/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/parse.h"
#include "daemon/process/paths.h"

#define TEMPORARY_PREFIX ".unspool-"
#define TEMPORARY_DIGITS 16

static void give_to_caller(int fd)
{
	uint64_t user, group;

	/* Some file systems have no owners. The file is as good there. */
	if (parse_number(getenv("SUDO_UID") ?: "", 0, UINT32_MAX - 1, &user) &&
	    parse_number(getenv("SUDO_GID") ?: "", 0, UINT32_MAX - 1, &group) &&
	    fchown(fd, user, group) < 0)
		return;
}

static int temporary_create(const struct output_file *output, mode_t mode, char **name)
{
	*name = string_format(TEMPORARY_PREFIX "%08" PRIx32 "%08" PRIx32, arc4random(),
			      arc4random());
	return openat(output->folder, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

bool output_file_is_temporary(const char *name)
{
	size_t prefix = strlen(TEMPORARY_PREFIX);

	return strlen(name) == prefix + TEMPORARY_DIGITS &&
	       !strncmp(name, TEMPORARY_PREFIX, prefix) &&
	       strspn(name + prefix, "0123456789abcdef") == TEMPORARY_DIGITS;
}

static int folder_open(struct output_file *output, const char *path)
{
	const char *name = basename(path);
	scoped_free char *folder = string_format("%.*s.", (int)(name - path), path), *probe = NULL;

	if (!*name)
		return *path ? -EISDIR : -ENOENT;
	output->name = allocated(strdup(name));
	output->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (output->folder < 0)
		return -errno;

	scoped_fd fd = temporary_create(output, 0600, &probe);

	if (fd < 0)
		return -errno;
	unlinkat(output->folder, probe, 0);
	return 0;
}

static int destination_open(struct output_file *output, const char *path)
{
	if (!strcmp(path, "-")) {
		output->stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return output->stream < 0 ? -errno : 0;
	}

	/* The kernel follows any link, so its guard against links planted in /tmp applies. */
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

int output_file_open(struct output_file *output, const char *path, const char *flag)
{
	*output = (struct output_file){ .folder = -1, .stream = -1 };

	int r = destination_open(output, path);

	if (r < 0)
		return log_error(r, "cannot write %s: %m; choose another file with %s", path, flag);
	return 0;
}

void output_file_close(struct output_file *output)
{
	fd_drop(&output->folder);
	fd_drop(&output->stream);
	free(take(output->name));
}

static int fill(int fd, int (*write)(const void *content, int fd), const void *content)
{
	give_to_caller(fd);
	return write(content, fd) ?: fsync(fd) < 0 ? -errno : 0;
}

int output_file_write(const struct output_file *output, int (*write)(const void *content, int fd),
		      const void *content)
{
	if (output->stream >= 0)
		return write(content, output->stream);

	scoped_free char *temporary = NULL;
	scoped_fd fd = temporary_create(output, 0666, &temporary);

	if (fd < 0)
		return -errno;

	int r = fill(fd, write, content);

	if (r == 0 && renameat(output->folder, temporary, output->folder, output->name) < 0)
		r = -errno;
	if (r < 0)
		unlinkat(output->folder, temporary, 0);
	return r;
}

/* Always a new file: someone may hold an earlier one open, whatever its mode is now. */
int output_file_start_private(const struct output_file *output)
{
	scoped_free char *temporary = NULL;
	scoped_fd fd = output->stream >= 0 ? fcntl(output->stream, F_DUPFD_CLOEXEC, 0)
					   : temporary_create(output, 0600, &temporary);

	if (fd < 0)
		return -errno;
	if (!temporary)
		return take_fd(fd);
	give_to_caller(fd);
	if (renameat(output->folder, temporary, output->folder, output->name) == 0)
		return take_fd(fd);

	int error = errno;

	unlinkat(output->folder, temporary, 0);
	return -error;
}

bool output_files_collide(const struct output_file *a, const struct output_file *b)
{
	struct stat first, second;

	if (fstat(a->name ? a->folder : a->stream, &first) < 0 ||
	    fstat(b->name ? b->folder : b->stream, &second) < 0 || S_ISCHR(first.st_mode))
		return false;
	return first.st_dev == second.st_dev && first.st_ino == second.st_ino &&
	       !strcmp(a->name ?: "", b->name ?: "");
}

char *output_file_rescue(const char *suffix, int (*write)(const void *content, int fd),
			 const void *content)
{
	scoped_free char *path =
		string_format("%s/unspool-XXXXXX%s", getenv("TMPDIR") ?: P_tmpdir, suffix);
	scoped_fd fd = mkostemps(path, (int)strlen(suffix), O_CLOEXEC);

	if (fd >= 0 && fill(fd, write, content) == 0)
		return take(path);
	if (fd >= 0)
		unlink(path);
	return NULL;
}
