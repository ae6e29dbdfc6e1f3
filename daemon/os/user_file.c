#include "daemon/os/user_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "daemon/base/clock.h"
#include "daemon/os/paths.h"

#define MAX_COPY_SIZE (64 << 20)
#define MAX_COPIES_SIZE (256 << 20)
/*
 * A FUSE server that root runs may hang too, so its files are copied if they are at most this
 * large. Its larger files are read directly.
 */
#define MAX_PRECAUTIONARY_COPY_SIZE (16 << 20)

struct copy {
	int fd;
	size_t size;
};

static ARRAY(struct copy) copies;
static size_t copies_size;

/*
 * An overlay passes FIEMAP on to the underlying file. Disk file systems support it; FUSE does not.
 */
static bool has_extents(int fd)
{
	return !ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){ .fm_length = 1 });
}

/* Tells whether only our own user namespace can mount in the task's mount namespace. */
static bool mounts_are_ours(const char *task)
{
	scoped_free char *path = string_format("%s/ns/mnt", task);
	scoped_fd mounts = open(path, O_RDONLY | O_CLOEXEC);
	scoped_fd owner = ioctl(mounts, NS_GET_USERNS);
	struct stat theirs, ours;

	return !fstat(owner, &theirs) && !stat("/proc/self/ns/user", &ours) &&
	       theirs.st_ino == ours.st_ino;
}

/* The last field of a FUSE mount's line in mountinfo names the user who serves the mount. */
static bool mount_is_trusted(const struct statx *file, const char *task)
{
	scoped_free char *path = string_format("%s/mountinfo", task), *line = NULL;
	scoped(file_drop) FILE *table = mounts_are_ours(task) ? fopen(path, "re") : NULL;
	size_t capacity;

	while (table && getline(&line, &capacity, table) > 0) {
		if (strtoull(line, NULL, 10) != file->stx_mnt_id)
			continue;

		const char *server = strstr(strrchr(line, ' '), ",user_id=");

		return !server || (!strtoul(server + strlen(",user_id="), NULL, 10) &&
				   file->stx_size > MAX_PRECAUTIONARY_COPY_SIZE);
	}
	return false;
}

int user_file_hand_over(int taken_fd, pid_t tid)
{
	scoped_fd fd = taken_fd;
	struct statfs file_system;
	struct statx file;

	if (fd < 0)
		return -1;
	if (!fstatfs(fd, &file_system) && file_system.f_type != FUSE_SUPER_MAGIC &&
	    (file_system.f_type != OVERLAYFS_SUPER_MAGIC || has_extents(fd)))
		return take_fd(fd);

	scoped_free char *task = string_format("/proc/%d", tid);
	scoped_free char *link = string_format("/proc/self/fd/%d", fd);

	if (!statx(fd, "", AT_EMPTY_PATH, STATX_SIZE | STATX_MNT_ID, &file) &&
	    (mount_is_trusted(&file, task) || mount_is_trusted(&file, "/proc/self")))
		return take_fd(fd);
	return open(link, O_PATH | O_CLOEXEC);
}

bool user_file_status(int fd, struct stat *status)
{
	struct statx file;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) < 0)
		return false;
	*status = (struct stat){
		.st_dev = makedev(file.stx_dev_major, file.stx_dev_minor),
		.st_ino = file.stx_ino,
		.st_mode = file.stx_mode,
		.st_nlink = file.stx_nlink,
		.st_uid = file.stx_uid,
		.st_gid = file.stx_gid,
		.st_size = (off_t)file.stx_size,
		.st_mtim = { file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec },
		.st_ctim = { file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec },
	};
	return true;
}

bool user_file_is_readable(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_PATH);
}

struct copy_request {
	uint64_t size, device, inode, changed;
};

static void copy_make(const void *request, int location, struct io_answer *answer)
{
	off_t size = (off_t)((const struct copy_request *)request)->size, done = 0;
	struct stat status;
	scoped_fd file = regular_file_open(fcntl(location, F_DUPFD_CLOEXEC, 0), &status);
	scoped_fd copy = file < 0 ? -1 : memfd_create("unspool-copy", MFD_CLOEXEC);

	while (done < size && sendfile(copy, file, &done, size - done) > 0)
		;
	if (done == size)
		answer->fd = take_fd(copy);
}
IO_FUNCTION_REGISTER(copy_make);

int user_file_contents(int fd, struct io_client client)
{
	struct stat status;

	if (user_file_is_readable(fd))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (!user_file_status(fd, &status) || status.st_size > MAX_COPY_SIZE ||
	    copies_size + status.st_size > MAX_COPIES_SIZE)
		return -EFBIG;

	struct copy_request request = { status.st_size, status.st_dev, status.st_ino,
					nanoseconds(status.st_ctim) };
	scoped_answer(answer);

	if (!io_request_run(&(struct io_request){ copy_make, IO_ARGUMENT(request), fd, client,
						  status.st_dev, .accepts_late_answer = true },
			    &answer))
		return -ETIMEDOUT;
	if (answer.fd >= 0) {
		array_append(&copies, (struct copy){ answer.fd, request.size });
		copies_size += request.size;
	}
	return take_fd(answer.fd);
}

void user_file_close(int *fd)
{
	array_for_each(copy, &copies) {
		if (copy->fd == *fd) {
			copies_size -= copy->size;
			*copy = copies.items[--copies.count];
		}
	}
	fd_drop(fd);
}

struct open_request {
	struct io_client client;
	gid_t group;
	char path[PATH_MAX];
};

static void open_as(const void *data, int root, struct io_answer *answer)
{
	const struct open_request *request = data;
	struct stat status;
	int fd = regular_file_open_as(root, request->path, request->client.user, request->group,
				      &status);

	answer->fd = user_file_hand_over(fd, request->client.tid);
}
IO_FUNCTION_REGISTER(open_as);

int user_file_open_as(int root, const char *path, struct io_client client, gid_t group,
		      struct stat *status)
{
	struct open_request request = { client, group, "" };
	scoped_answer(answer);

	if (!memccpy(request.path, path, '\0', sizeof(request.path)) ||
	    !io_request_run(&(struct io_request){ open_as, IO_ARGUMENT(request), root, client,
						  .accepts_late_answer = false },
			    &answer) ||
	    !user_file_status(answer.fd, status))
		return -1;
	return user_file_contents(answer.fd, client);
}
