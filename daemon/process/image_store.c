#include "daemon/process/image_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/base/clock.h"
#include "daemon/base/hash_table.h"
#include "daemon/base/text.h"
#include "daemon/os/privileges.h"
#include "daemon/os/procfs.h"
#include "daemon/os/user_file.h"
#include "daemon/process/budget.h"
#include "daemon/process/mapped_file.h"
#include "daemon/process/own_vdso.h"
#include "daemon/process/task_memory.h"

#define MAX_VDSO_SIZE (256 << 10)
/* No real device has this number; the "inode" that goes with it is a hash of the contents. */
#define VDSO_DEVICE UINT64_MAX
#define ROOT_KEEPING_TIME (SECOND / 2)
/* A file that was changed less than this long ago is loaded as soon as it is mapped. */
#define FRESH_TIME (10 * SECOND)

struct stored_image {
	struct file_id id;
	uint64_t generation;	     /* of `image`; 0 if unknown */
	uint64_t last_busy;	     /* when a trim last found it used or referred to */
	uint64_t last_check;	     /* when `image` last proved to be the file's present version */
	uint64_t checked_generation; /* in the mapping that it was checked for */
	bool used;
	struct image *image, *placeholder;
	UT_hash_handle hh; /* in order of last use */
};

static void stored_remove(struct image_store *store, struct stored_image *stored)
{
	HASH_DEL(store->images, stored);
	image_unref(stored->image);
	image_unref(stored->placeholder);
	free(stored);
}

void image_store_deinit(struct image_store *store)
{
	while (store->images)
		stored_remove(store, store->images);
	mapped_file_roots_expire(UINT64_MAX);
	image_unref(take(store->own_vdso));
	image_unref(take(store->last_compat_vdso));
	image_unref(take(store->last_sigpage));
	image_unref(take(store->last_vectors));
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
	stored->used = true;
	HASH_ADD(hh, store->images, id, sizeof(id), stored);
	return stored;
}

static struct io_client client_of(const struct process_event *mapping)
{
	return (struct io_client){ mapping->tid, mapping->user };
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
	int fd = store->own_vdso ? -1 : own_vdso_open();

	if (fd >= 0) {
		store->own_vdso = image_new(IMAGE_FILE, "[vdso]");
		image_pin(store->own_vdso, fd);
	}
	return store->own_vdso;
}

/*
 * The code that the kernel maps into 32-bit tasks can be read only from such a task. It is a vDSO,
 * or bare instructions of @bare_arch. A process may have changed its copy, so the images are stored
 * by their contents. If the process is gone, the @last image that was read is used instead.
 */
static struct image *compat_code(struct image_store *store, const struct process_event *mapping,
				 const struct arch *bare_arch, struct image **last)
{
	size_t size = mapping->end - mapping->start;
	scoped_free uint8_t *bytes = size <= MAX_VDSO_SIZE ? new_array(uint8_t, size) : NULL;

	if (!bytes || !task_memory_read(client_of(mapping), mapping->start, bytes, size) ||
	    (memcmp(bytes, ELFMAG, SELFMAG) == 0) == !!bare_arch)
		return *last;

	struct stored_image *stored =
		stored_use(store, (struct file_id){ VDSO_DEVICE, XXH3_64bits(bytes, size) });

	if (!stored->image)
		stored->image = bare_arch ? image_from_code(mapping->path, bare_arch, bytes, size)
					  : image_from_memory(mapping->path, bytes, size);
	image_unref(take_replacing(*last, image_ref(stored->image)));
	return stored->image;
}

/* Shared and huge-page anonymous memory have inodes, but no contents that a linker made. */
static bool is_file(const struct process_event *mapping)
{
	static const char *const memory[] = { "/dev/zero", "/anon_hugepage (", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(memory); i++) {
		if (text_starts_with(mapping->path, memory[i]))
			return false;
	}
	return mapping->file.inode;
}

static struct image *fileless_image(struct image_store *store, const struct process_event *mapping)
{
	struct image *image = NULL;

	if (!strcmp(mapping->path, "[vdso]"))
		image = mapping->end > UINT32_MAX
				? own_vdso(store)
				: compat_code(store, mapping, NULL, &store->last_compat_vdso);
	else if (!strcmp(mapping->path, "[sigpage]"))
		image = compat_code(store, mapping, &arch_arm, &store->last_sigpage);
	else if (!strcmp(mapping->path, "[vectors]"))
		image = compat_code(store, mapping, &arch_arm, &store->last_vectors);
	return image ? image_ref(image) : NULL;
}

struct image *image_store_defer(struct image_store *store, const struct process_event *mapping)
{
	if (!is_file(mapping))
		return fileless_image(store, mapping);

	struct stored_image *stored = stored_use(store, mapping->file);
	scoped_free char *path = allocated(strdup(mapping->path));

	path_strip_deleted(path);
	if (!stored->placeholder || strcmp(stored->placeholder->path, path) != 0)
		image_unref(take_replacing(stored->placeholder, image_new(IMAGE_FILE, path)));
	return image_ref(stored->placeholder);
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
	return nanoseconds(a->st_ctim) == nanoseconds(b->st_ctim) && a->st_size == b->st_size;
}

/*
 * Images are stored under the device and inode that stat() gives. The numbers in a mapping can be
 * the same for two files, in two layers of an overlay or two subvolumes of btrfs. In that case they
 * differ from stat()'s, so they match no stored image, and the file is opened and checked again.
 */
static struct image *stored_file(struct image_store *store, int taken_fd,
				 const struct process_event *mapping)
{
	scoped_fd fd = taken_fd;
	struct stat status;

	if (fd < 0 || !user_file_status(fd, &status))
		return NULL;

	struct stored_image *stored =
		stored_use(store, (struct file_id){ status.st_dev, status.st_ino });

	if (stored->image && is_same_version(&stored->image->status, &status))
		return stored->image;
	image_unref(take_replacing(stored->image, image_new(IMAGE_FILE, mapping->path)));
	image_pin(stored->image, take_fd(fd));
	stored->image->open_files = budget_count_file(mapping->user);
	/*
	 * Debug files are looked for with the rights of the file's owner. A user who serves a file
	 * system can claim any owner, so the user of the process counts instead.
	 */
	if (!user_file_is_readable(stored->image->fd) && mapping->user) {
		stored->image->status.st_uid = mapping->user;
		stored->image->status.st_gid = NOBODY;
	}
	stored->generation = mapping->generation;
	stored->last_check = 0;
	if (!status.st_nlink) {
		path_strip_deleted(stored->image->path);
		store->last_short_lived_file = mapping->time ?: store->last_short_lived_file;
	}
	/* A file that was just written may be overwritten before its first sample is handled. */
	if (mapping->time && clock_now(CLOCK_REALTIME) - nanoseconds(status.st_ctim) < FRESH_TIME)
		image_load_for(stored->image, client_of(mapping));
	return stored->image;
}

/* Sets *@deferred if the file may be there, but cannot be opened now. */
static struct image *file_image(struct image_store *store, const struct process_event *mapping,
				bool is_needed, bool *deferred)
{
	struct stored_image *stored = stored_use(store, mapping->file);
	struct image *held = stored->image;
	struct stat now;

	/*
	 * A check of the file that was made after this mapping is as good as a new one, so a batch
	 * of events needs only one check.
	 */
	if (held && mapping->time && mapping->time < stored->last_check &&
	    mapping->generation == stored->checked_generation)
		return held;

	uint64_t check_time = event_clock_now();

	/* While a file is held open, no other file can get its device and inode numbers. */
	if (!held || !user_file_status(held->fd, &now)) {
		int fd = budget_may_open(mapping->user, is_needed) ? mapped_file_open(mapping)
								   : -EMFILE;

		*deferred = fd == -EMFILE || fd == -ETIMEDOUT;
		return stored_file(store, fd, mapping);
	}
	/* An earlier file may have had the same numbers, and this event may be from its time. */
	if (stored->generation && mapping->generation && stored->generation != mapping->generation)
		return NULL;
	if (is_same_version(&held->status, &now)) {
		stored->last_check = check_time;
		stored->checked_generation = mapping->generation;
		return held;
	}
	if (mapped_file_is_newer(held->fd, mapping))
		return NULL;
	*deferred = !budget_may_open(mapping->user, is_needed);
	return *deferred ? NULL : stored_file(store, fcntl(held->fd, F_DUPFD_CLOEXEC, 0), mapping);
}

static struct image *file_pin(struct image_store *store, const struct process_event *mapping,
			      bool is_needed, bool *deferred)
{
	struct image *image = file_image(store, mapping, is_needed, deferred);

	if (!image && !*deferred)
		store->last_short_lived_file = mapping->time ?: store->last_short_lived_file;
	return image ? image_ref(image) : NULL;
}

struct image *image_store_get(struct image_store *store, const struct process_event *mapping)
{
	bool deferred = false;
	struct image *image = is_file(mapping) ? file_pin(store, mapping, false, &deferred) : NULL;

	return image ?: image_store_defer(store, mapping);
}

bool image_store_pin(struct image_store *store, const struct process_event *mapping,
		     struct image **pinned)
{
	bool deferred = false;

	*pinned = file_pin(store, mapping, true, &deferred);
	return !deferred;
}

static bool is_idle(const struct image *image)
{
	return !image || image->references == 1;
}

void image_store_trim(struct image_store *store)
{
	struct stored_image *stored, *next;
	uint64_t now = event_clock_now();
	size_t idle = 0;

	HASH_ITER(hh, store->images, stored, next)
		idle += stored->image && is_idle(stored->image);
	HASH_ITER(hh, store->images, stored, next) {
		struct stat status;

		if (take_replacing(stored->used, false) || !is_idle(stored->image))
			stored->last_busy = now;

		bool expired =
			store->max_idle_time && now - stored->last_busy > store->max_idle_time;

		if (stored->image && is_idle(stored->image) &&
		    (expired || idle > IMAGE_STORE_MAX_IDLE ||
		     !user_file_status(stored->image->fd, &status) || !status.st_nlink)) {
			image_unref(take(stored->image));
			idle--;
		}
		if (!stored->image && is_idle(stored->placeholder))
			stored_remove(store, stored);
	}
	mapped_file_roots_expire(now - ROOT_KEEPING_TIME);
}
