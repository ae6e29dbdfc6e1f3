#include "daemon/process/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"
#include "daemon/os/paths.h"
#include "daemon/os/user_file.h"
#include "daemon/process/task_memory.h"

#define MAX_KEPT_ROOTS 16

/*
 * The root of a container or a chroot. It is kept open briefly, so that the files of its processes
 * can be opened after they have ended.
 */
struct kept_root {
	int folder;
	int mounts; /* its mount namespace, which keeps the mounts below it alive */
	uid_t user;
	struct statx identity;
	uint64_t last_seen;
};

/*
 * The roots are kept in the I/O helper. Each of its answers reports `kept_count`, which the main
 * process stores in `reported_count`, so that it asks for an expiry only if there is a root to
 * expire.
 */
static struct kept_root kept_roots[MAX_KEPT_ROOTS];
static size_t kept_count, reported_count;

static void kept_root_remove(struct kept_root *root)
{
	close(root->folder);
	fd_drop(&root->mounts);
	*root = kept_roots[--kept_count];
}

static void kept_roots_expire(const void *time, int unused, struct io_answer *answer)
{
	(void)unused;
	for (size_t i = kept_count; i--;) {
		if (kept_roots[i].last_seen < *(const uint64_t *)time)
			kept_root_remove(&kept_roots[i]);
	}
	bytes_append(&answer->bytes, &kept_count, sizeof(kept_count));
}
IO_FUNCTION_REGISTER(kept_roots_expire);

void mapped_file_roots_expire(uint64_t time)
{
	scoped_answer(answer);

	if (reported_count &&
	    io_request_run(&(struct io_request){ kept_roots_expire, IO_ARGUMENT(time), .fd = -1 },
			   &answer))
		memcpy(&reported_count, answer.bytes.items, sizeof(reported_count));
}

static bool is_same_folder(const struct statx *a, const struct statx *b)
{
	return a->stx_mnt_id == b->stx_mnt_id && a->stx_ino == b->stx_ino;
}

static void root_keep(pid_t tid, uid_t user)
{
	scoped_fd folder = root_open(tid);
	struct kept_root *oldest = kept_roots;
	struct statx theirs, ours;

	if (folder < 0 || statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) < 0 ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) < 0 ||
	    is_same_folder(&theirs, &ours))
		return;
	for (struct kept_root *root = kept_roots; root < kept_roots + kept_count; root++) {
		if (is_same_folder(&root->identity, &theirs) && root->user == user) {
			root->last_seen = event_clock_now();
			return;
		}
		if (root->last_seen < oldest->last_seen)
			oldest = root;
	}
	if (kept_count == MAX_KEPT_ROOTS)
		kept_root_remove(oldest);

	scoped_free char *mounts = string_format("/proc/%d/ns/mnt", tid);

	kept_roots[kept_count++] =
		(struct kept_root){ take_fd(folder), open(mounts, O_RDONLY | O_CLOEXEC), user,
				    theirs, event_clock_now() };
}

static uint64_t statx_nanoseconds(struct statx_timestamp time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

/*
 * The change time alone proves nothing, because a rename, an unlink or a chmod moves it too. A time
 * in the future is ignored: it was set by hand, or by another machine's clock.
 */
bool mapped_file_is_newer(int fd, const struct process_event *mapping)
{
	struct statx status;

	if (!mapping->time || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
				    STATX_MTIME | STATX_CTIME | STATX_BTIME, &status) < 0)
		return false;

	uint64_t age = event_clock_now() - mapping->time, now = clock_now(CLOCK_REALTIME);
	uint64_t changed = statx_nanoseconds(status.stx_ctime);

	if (now - changed >= age)
		return false;
	return now - statx_nanoseconds(status.stx_mtime) < age ||
	       ((status.stx_mask & STATX_BTIME) && now - statx_nanoseconds(status.stx_btime) < age);
}

static bool path_ends_with(int fd, const char *end)
{
	scoped_free char *path = descriptor_path(fd);

	return path && text_ends_with(path, end);
}

/* @direct means that the file was reached through the process itself, and not by a path. */
static bool is_mapped_file(int fd, const struct stat *status, const struct process_event *mapping,
			   bool direct)
{
	struct statfs file_system;
	long generation = 0;

	if (status->st_ino == mapping->file.inode && status->st_dev == mapping->file.device)
		return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
		       (uint32_t)generation == mapping->generation;

	/* On overlayfs and btrfs, stat() and the mapping disagree about the device. */
	if (fstatfs(fd, &file_system) < 0 || (file_system.f_type != OVERLAYFS_SUPER_MAGIC &&
					      file_system.f_type != BTRFS_SUPER_MAGIC))
		return false;
	/* Older kernels report an overlay's backing inode, whose number may differ too. */
	return status->st_ino == mapping->file.inode ||
	       (direct && path_ends_with(fd, mapping->path));
}

static int checked_open(int location, const struct process_event *mapping, bool direct)
{
	struct stat status;
	scoped_fd fd = regular_file_open(location, &status);

	if (fd < 0 || !is_mapped_file(fd, &status, mapping, direct) ||
	    mapped_file_is_newer(fd, mapping))
		return -1;
	return take_fd(fd);
}

/* /proc/TID/map_files reaches deleted files too, but needs a live thread and the exact range. */
static int open_by_range(const struct process_event *range, const struct process_event *mapping)
{
	scoped_free char *link = task_mapping_link(range);

	return checked_open(open(link, O_PATH | O_CLOEXEC), mapping, true);
}

static int open_as_program(const struct process_event *mapping)
{
	scoped_free char *link = string_format("/proc/%d/exe", mapping->tid);

	return checked_open(open(link, O_PATH | O_CLOEXEC), mapping, true);
}

static int open_in_root(int root, const struct process_event *mapping)
{
	return root < 0 ? -1
			: checked_open(path_resolve_in_root(root, mapping->path), mapping, false);
}

/*
 * A process often shares its root with its parent. The kept roots of other ordinary users are
 * skipped, because their file systems might never answer.
 */
static int open_by_path(const struct process_event *mapping)
{
	const pid_t owners[] = { mapping->tid, mapping->parent, 0 };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(owners); i++) {
		scoped_fd root = root_open(owners[i]);

		fd = open_in_root(root, mapping);
	}
	for (size_t i = kept_count; fd < 0 && i--;) {
		if (!kept_roots[i].user || kept_roots[i].user == mapping->user)
			fd = open_in_root(kept_roots[i].folder, mapping);
	}
	return fd;
}

struct range_search {
	const struct process_event *mapping;
	int fd;
};

static void range_try(void *context, const struct process_event *range)
{
	struct range_search *search = context;

	if (search->fd < 0 && range->start < search->mapping->end &&
	    range->end > search->mapping->start)
		search->fd = open_by_range(range, search->mapping);
}

static int open_by_any_route(const struct process_event *mapping)
{
	struct range_search search = { mapping, open_by_range(mapping, mapping) };

	root_keep(mapping->tid, mapping->user);
	if (search.fd < 0)
		search.fd = open_as_program(mapping);
	if (search.fd < 0)
		search.fd = open_by_path(mapping);
	/*
	 * The thread may have ended, or the range may have been split: a dynamic loader maps too
	 * much at first, and then trims the mapping.
	 */
	if (search.fd < 0)
		task_mappings_read((struct io_client){ mapping->pid, mapping->user }, 0, range_try,
				   &search);
	return search.fd;
}

/* The request is the mapping, and then its path. */
static void mapping_open(const void *request, int unused, struct io_answer *answer)
{
	struct process_event mapping = *(const struct process_event *)request;

	(void)unused;
	mapping.path = (char *)request + sizeof(mapping);
	answer->fd = user_file_hand_over(open_by_any_route(&mapping), mapping.tid);
	bytes_append(&answer->bytes, &kept_count, sizeof(kept_count));
}
IO_FUNCTION_REGISTER(mapping_open);

int mapped_file_open(const struct process_event *mapping)
{
	scoped_free struct bytes request = { 0 };
	scoped_answer(answer);

	bytes_append(&request, mapping, sizeof(*mapping));
	bytes_append(&request, mapping->path, strlen(mapping->path) + 1);
	if (!io_request_run(&(struct io_request){ mapping_open,
						  { request.items, request.count },
						  -1,
						  { mapping->tid, mapping->user },
						  .device = mapping->file.device },
			    &answer))
		return -ETIMEDOUT;
	memcpy(&reported_count, answer.bytes.items, sizeof(reported_count));
	return answer.fd < 0 ? -ENOENT : take_fd(answer.fd);
}
