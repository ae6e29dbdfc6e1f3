#include "daemon/process/image_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/process/paths.h"

#define MAX_VDSO_SIZE (256 << 10)
/* No real device has this number; the "inode" that goes with it is a hash of the contents. */
#define VDSO_DEVICE UINT64_MAX

struct stored_image {
	struct file_id id;
	uint64_t generation;
	struct image *image;
	UT_hash_handle hh; /* in order of last use */
};

static void stored_remove(struct image_store *store, struct stored_image *stored)
{
	HASH_DEL(store->images, stored);
	image_unref(stored->image);
	free(stored);
}

void image_store_deinit(struct image_store *store)
{
	while (store->images)
		stored_remove(store, store->images);
	image_unref(take(store->own_vdso));
	image_unref(take(store->last_compat_vdso));
}

static struct stored_image *stored_use(struct image_store *store, struct file_id id)
{
	struct stored_image *stored;

	HASH_FIND(hh, store->images, &id, sizeof(id), stored);
	if (stored) {
		HASH_DEL(store->images, stored);
	} else {
		stored = new_object(struct stored_image);
		stored->id = id;
	}
	HASH_ADD(hh, store->images, id, sizeof(id), stored);
	return stored;
}

static struct image *image_from_memory(const char *name, const void *bytes, size_t size)
{
	struct image *image = image_new(IMAGE_FILE, name);
	scoped_fd fd = memfd_create("unspool-vdso", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
		image_pin(image, take_fd(fd));
	return image;
}

static struct image *own_vdso(struct image_store *store)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!store->own_vdso && header) /* its section headers come last */
		store->own_vdso = image_from_memory(
			"[vdso]", header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
	return store->own_vdso;
}

/* Only a process can give us the 32-bit vDSO. It may have changed its copy, so go by contents. */
static struct image *compat_vdso(struct image_store *store, const struct process_event *mapping)
{
	size_t size = mapping->end - mapping->start;
	scoped_free char *path = string_format("/proc/%d/mem", mapping->tid);
	scoped_free uint8_t *bytes = size <= MAX_VDSO_SIZE ? new_array(uint8_t, size) : NULL;
	scoped_fd memory = open(path, O_RDONLY | O_CLOEXEC);

	if (!bytes || memory < 0 ||
	    pread(memory, bytes, size, (off_t)mapping->start) != (ssize_t)size ||
	    memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return store->last_compat_vdso;

	struct stored_image *stored =
		stored_use(store, (struct file_id){ VDSO_DEVICE, XXH3_64bits(bytes, size) });

	if (!stored->image)
		stored->image = image_from_memory(mapping->path, bytes, size);
	image_unref(store->last_compat_vdso);
	store->last_compat_vdso = image_ref(stored->image);
	return stored->image;
}

/* Whether the file was written after @mapping was made, and so no longer holds what ran. */
static bool written_since(const struct stat *status, const struct process_event *mapping)
{
	uint64_t mapped = mapping->time + clock_now(CLOCK_REALTIME) - monotonic_now();

	return mapping->time && nanoseconds(status->st_ctim) > mapped &&
	       nanoseconds(status->st_mtim) == nanoseconds(status->st_ctim);
}

/* Replaces stored->image if @mapping shows another file, or another version of it. */
static void stored_refresh(struct stored_image *stored, const struct process_event *mapping)
{
	struct image *old = stored->image;
	struct stat now;

	if (old && old->fd < 0 && stored->generation == mapping->generation &&
	    !strcmp(old->path, mapping->path))
		return;

	/* While we hold a file open, no other can take its device and inode. */
	bool same_inode = old && old->fd >= 0 && !fstat(old->fd, &now);

	if (same_inode && nanoseconds(now.st_ctim) == nanoseconds(old->status.st_ctim) &&
	    now.st_size == old->status.st_size)
		return;

	stored->image = image_new(IMAGE_FILE, mapping->path);
	stored->generation = mapping->generation;
	if (same_inode && !written_since(&now, mapping))
		image_pin(stored->image, fcntl(old->fd, F_DUPFD_CLOEXEC, 0));
	image_unref(old);
}

struct image *image_store_get(struct image_store *store, const struct process_event *mapping)
{
	struct image *image = NULL;

	if (mapping->file.inode) {
		struct stored_image *stored = stored_use(store, mapping->file);

		stored_refresh(stored, mapping);
		image = stored->image;
	} else if (!strcmp(mapping->path, "[vdso]")) {
		image = mapping->end > UINT32_MAX ? own_vdso(store) : compat_vdso(store, mapping);
	}
	return image ? image_ref(image) : NULL;
}

/* Any route to a file can lead to another by now, so check what we got. */
static bool is_mapped_file(int fd, const struct stat *status, const struct process_event *mapping)
{
	struct statfs file_system;
	long generation = 0;

	if (status->st_ino != mapping->file.inode || written_since(status, mapping))
		return false;
	/* On these two, stat() and the mapping disagree about the device. */
	if (status->st_dev != mapping->file.device)
		return !fstatfs(fd, &file_system) && (file_system.f_type == OVERLAYFS_SUPER_MAGIC ||
						      file_system.f_type == BTRFS_SUPER_MAGIC);
	return !mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == mapping->generation;
}

static bool pin_location(struct image *image, int location, const struct process_event *mapping)
{
	struct stat status;
	scoped_fd fd = regular_file_open(location, &status);

	if (fd < 0 || !is_mapped_file(fd, &status, mapping))
		return false;
	image_pin(image, take_fd(fd));
	return true;
}

void image_pin_mapped(struct image *image, const struct process_event *mapping, pid_t parent)
{
	if (image->fd >= 0 || !mapping->file.inode)
		return;

	/* These reach deleted files too. Once the leader has exited, only a thread's id works. */
	scoped_free char *range = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
						mapping->tid, mapping->start, mapping->end);
	scoped_free char *program = string_format("/proc/%d/exe", mapping->tid);

	if (pin_location(image, open(range, O_PATH | O_CLOEXEC), mapping) ||
	    pin_location(image, open(program, O_PATH | O_CLOEXEC), mapping))
		return;

	const pid_t roots[] = { mapping->tid, mapping->pid, parent, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		scoped_fd root = root_open(roots[i]);

		if (root >= 0 &&
		    pin_location(image, path_resolve_in_root(root, mapping->path), mapping))
			return;
	}
}

void image_store_trim(struct image_store *store)
{
	struct stored_image *stored, *next;
	size_t idle = 0;

	HASH_ITER(hh, store->images, stored, next)
		idle += stored->image->references == 1;
	HASH_ITER(hh, store->images, stored, next) {
		struct stat status;

		if (stored->image->references > 1)
			continue;
		if (idle > IMAGE_STORE_MAX_IDLE || fstat(stored->image->fd, &status) < 0 ||
		    !status.st_nlink) {
			stored_remove(store, stored);
			idle--;
		}
	}
}
