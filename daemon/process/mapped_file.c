#include "daemon/process/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "daemon/base/clock.h"
#include "daemon/process/paths.h"
#include "daemon/process/procfs.h"

#define COPY_CHECK_SIZE 256

static void kept_root_remove(struct kept_roots *roots, struct kept_root *root)
{
	close(root->folder);
	fd_drop(&root->mounts);
	*root = roots->items[--roots->count];
}

void kept_roots_expire(struct kept_roots *roots, uint64_t time)
{
	for (size_t i = roots->count; i--;) {
		if (roots->items[i].last_seen < time)
			kept_root_remove(roots, &roots->items[i]);
	}
}

static bool is_same_folder(const struct statx *a, const struct statx *b)
{
	return a->stx_mnt_id == b->stx_mnt_id && a->stx_ino == b->stx_ino;
}

static void root_keep(struct kept_roots *roots, pid_t tid)
{
	scoped_fd folder = root_open(tid);
	struct kept_root *oldest = roots->items;
	struct statx theirs, ours;

	if (folder < 0 || statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) < 0 ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) < 0 ||
	    is_same_folder(&theirs, &ours))
		return;
	for (struct kept_root *root = roots->items; root < roots->items + roots->count; root++) {
		if (is_same_folder(&root->identity, &theirs)) {
			root->last_seen = event_clock_now();
			return;
		}
		if (root->last_seen < oldest->last_seen)
			oldest = root;
	}
	if (roots->count == MAX_KEPT_ROOTS)
		kept_root_remove(roots, oldest);

	scoped_free char *mounts = string_format("/proc/%d/ns/mnt", tid);

	roots->items[roots->count++] =
		(struct kept_root){ take_fd(folder), open(mounts, O_RDONLY | O_CLOEXEC), theirs,
				    event_clock_now() };
}

static uint64_t stamp(struct statx_timestamp time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

/*
 * The change time alone says too little: a rename, an unlink or a chmod moves it too. A date that
 * is yet to come was set by hand, or by another clock.
 */
bool mapped_file_is_newer(int fd, const struct process_event *mapping)
{
	struct statx status;

	if (!mapping->time ||
	    statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_CTIME | STATX_BTIME, &status) < 0)
		return false;

	uint64_t age = event_clock_now() - mapping->time, now = clock_now(CLOCK_REALTIME);
	uint64_t changed = stamp(status.stx_ctime);

	if (now - changed >= age)
		return false;
	return now - stamp(status.stx_mtime) < age ||
	       ((status.stx_mask & STATX_BTIME) && now - stamp(status.stx_btime) < age);
}

static bool path_ends_with(int fd, const char *end)
{
	scoped_free char *path = descriptor_path(fd);

	return path && strlen(path) >= strlen(end) &&
	       !strcmp(path + strlen(path) - strlen(end), end);
}

/* @direct says that we came through the process's own mapping, and not by a path. */
static bool is_mapped_file(int fd, const struct stat *status, const struct process_event *mapping,
			   bool direct)
{
	struct statfs file_system;
	long generation = 0;

	if (status->st_ino == mapping->file.inode && status->st_dev == mapping->file.device)
		return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
		       (uint32_t)generation == mapping->generation;

	/* On these two, stat() and the mapping disagree about the device. */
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

/* This reaches deleted files too, but only by a live thread's id and the exact present range. */
static int open_by_range(const struct process_event *range, const struct process_event *mapping)
{
	scoped_free char *link = procfs_mapping_link(range);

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

static int open_by_path(const struct kept_roots *roots, const struct process_event *mapping,
			pid_t parent)
{
	const pid_t owners[] = { mapping->tid, parent, 0 };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(owners); i++) {
		scoped_fd root = root_open(owners[i]);

		fd = open_in_root(root, mapping);
	}
	for (size_t i = roots->count; fd < 0 && i--;)
		fd = open_in_root(roots->items[i].folder, mapping);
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

int mapped_file_open(struct kept_roots *roots, const struct process_event *mapping, pid_t parent)
{
	struct range_search search = { mapping, open_by_range(mapping, mapping) };

	root_keep(roots, mapping->tid);
	if (search.fd < 0)
		search.fd = open_as_program(mapping);
	if (search.fd < 0)
		search.fd = open_by_path(roots, mapping, parent);
	/* The thread has ended, or the range has been split: loaders map too much, and then trim.
	 */
	if (search.fd < 0)
		procfs_read_mappings(mapping->pid, range_try, &search);
	return search.fd;
}

bool mapping_holds_copy(const struct mapping *mapping, pid_t tid, uint64_t address)
{
	const GElf_Phdr *segment =
		mapping->image && image_load(mapping->image, tid)
			? image_segment_at_offset(mapping->image, mapping->file_offset)
			: NULL;

	if (!segment || !(segment->p_flags & PF_X))
		return false;

	uint64_t offset = mapping->file_offset + (address - mapping->start);
	struct span text = elf_segment_bytes(mapping->image->elf, segment);
	struct cursor c = cursor_at(&text, offset - segment->p_offset);
	size_t size = MIN(MIN(cursor_left(&c), mapping->end - address), COPY_CHECK_SIZE);
	uint8_t bytes[COPY_CHECK_SIZE];

	if (!process_memory_read(tid, address, bytes, size))
		return mapping->image->executed; /* which nobody closes */
	return size && !memcmp(bytes, cursor_take(&c, size), size);
}

bool process_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	scoped_free char *path = string_format("/proc/%d/mem", tid);
	scoped_fd memory = open(path, O_RDONLY | O_CLOEXEC);

	return memory >= 0 && pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}
