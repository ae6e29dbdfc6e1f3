#include "daemon/process/symfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/text.h"
#include "daemon/binary/debug_file.h"
#include "daemon/os/paths.h"
#include "daemon/os/procfs.h"
#include "daemon/process/own_vdso.h"

#define MAX_WARNINGS 10

struct recorded_build_id {
	char text[2 * RECORDED_BUILD_ID_SIZE + 1]; /* empty if none was recorded */
};

struct recorded_path {
	struct recorded_build_id build_id;
	uint64_t inode, generation; /* of the first mapping that was surveyed */
	bool is_ambiguous;
	uint32_t last_file; /* 1 + its index, or 0 */
};

struct recorded_file {
	struct image *image;
	struct recorded_build_id build_id;
	/* These are compared only if there is no build id. Each is 0 if it is not known. */
	struct file_id id;
	uint64_t generation;
	bool needs_inode, is_64_bit_vdso;
	bool was_searched;
};

struct search {
	const struct symfs *symfs;
	const struct recorded_file *file;
	char *rejection; /* why the first file that was found is unsuitable, or NULL */
};

int symfs_open(struct symfs *symfs, const char *folder)
{
	*symfs = (struct symfs){ .folder = folder,
				 .root = open(folder ?: "/", O_PATH | O_DIRECTORY | O_CLOEXEC) };
	if (symfs->root < 0)
		return error_set(
			errno,
			"cannot open %s: %m; give --symfs a folder with the recorded machine's binaries",
			folder ?: "/");
	return 0;
}

void symfs_close(struct symfs *symfs)
{
	array_for_each(file, &symfs->files)
		image_unref(file->image);
	free(symfs->files.items);
	free(symfs->path_facts.items);
	intern_deinit(&symfs->paths);
	intern_deinit(&symfs->versions);
	intern_deinit(&symfs->images);
	fd_drop(&symfs->root);
}

static uint32_t path_add(struct symfs *symfs, const char *text)
{
	scoped_free char *path = allocated(strdup(text));

	path_strip_deleted(path);

	uint32_t id = intern_add(&symfs->paths, path, strlen(path) + 1);

	if (id == symfs->path_facts.count)
		array_append(&symfs->path_facts, (struct recorded_path){ 0 });
	return id;
}

static struct recorded_path *path_get(struct symfs *symfs, const char *path)
{
	uint32_t id = path_add(symfs, path);

	return &symfs->path_facts.items[id];
}

const char *symfs_build_id(struct symfs *symfs, const char *path)
{
	return path_get(symfs, path)->build_id.text;
}

/* Mappings that perf read from /proc have no generation. */
void symfs_survey(struct symfs *symfs, const struct process_event *mapping)
{
	if (!mapping->file.inode)
		return;

	struct recorded_path *path = path_get(symfs, mapping->path);

	path->inode = path->inode ?: mapping->file.inode;
	path->generation = path->generation ?: mapping->generation;
	path->is_ambiguous |= path->inode != mapping->file.inode ||
			      (mapping->generation && path->generation != mapping->generation);
}

void symfs_expect(struct symfs *symfs, const char *path, const uint8_t *build_id, size_t size)
{
	struct recorded_build_id id = { "" };
	struct recorded_path *facts = path_get(symfs, path);

	for (size_t i = 0; i < MIN(size, RECORDED_BUILD_ID_SIZE); i++)
		snprintf(id.text + 2 * i, sizeof("ff"), "%02x", build_id[i]);
	if (!id.text[strspn(id.text, "0")])
		return;
	facts->build_id = id;

	/* `perf inject -b` gives a build id after the mapping, but before the first sample in it.
	 */
	struct recorded_file *file =
		facts->last_file ? &symfs->files.items[facts->last_file - 1] : NULL;

	if (file && !file->was_searched && !file->needs_inode && !*file->build_id.text) {
		file->build_id = id;
		file->image->recorded_build_id = allocated(strdup(id.text));
	}
}

struct image *symfs_image(struct symfs *symfs, const struct process_event *mapping)
{
	const char *path = mapping->path;

	if (!*path || text_starts_with(path, "//") ||
	    (*path == '[' && strcmp(path, VDSO_PATH) != 0))
		return NULL;

	uint32_t path_id = path_add(symfs, path);
	struct recorded_path *facts = &symfs->path_facts.items[path_id];
	struct recorded_file file = { .needs_inode = facts->is_ambiguous && mapping->file.inode,
				      .is_64_bit_vdso = *path == '[' && mapping->start >> 32 };

	/* A 32-bit process has another vDSO than the one whose build id perf gives for the path. */
	if (!file.needs_inode && (*path != '[' || file.is_64_bit_vdso))
		file.build_id = facts->build_id;
	if (!*file.build_id.text) {
		file.id = mapping->file;
		file.generation = mapping->generation;
	}

	scoped_free char *version = string_format(
		"%u %s %" PRIu64 " %" PRIu64 " %d", path_id, file.build_id.text, file.id.inode,
		file.needs_inode ? file.generation : 0, file.is_64_bit_vdso);
	uint32_t id = intern_add(&symfs->versions, version, strlen(version));

	if (id == symfs->files.count) {
		file.image = image_new(IMAGE_FILE, intern_key(&symfs->paths, path_id));
		if (*file.build_id.text)
			file.image->recorded_build_id = allocated(strdup(file.build_id.text));
		intern_add(&symfs->images, &file.image, sizeof(struct image *));
		array_append(&symfs->files, file);
	}
	facts->last_file = id + 1;
	return image_ref(symfs->files.items[id].image);
}

static bool build_ids_match(const char *recorded, const char *found)
{
	size_t length = strnlen(found, 2 * RECORDED_BUILD_ID_SIZE);

	return length && !strncmp(recorded, found, length) &&
	       !recorded[length + strspn(recorded + length, "0")];
}

/* The vDSO and the files below --symfs are copies, so their inodes and ages prove nothing. */
static bool has_changed(const struct search *search, int fd, const struct stat *status)
{
	const struct recorded_file *file = search->file;
	uint64_t recorded_by = search->symfs->recorded_by;
	long generation = 0;

	if (search->symfs->folder || file->is_64_bit_vdso)
		return false;
	if (recorded_by && nanoseconds(status->st_mtim) > recorded_by)
		return true;
	if (!file->id.inode || (status->st_dev != file->id.device && !file->needs_inode))
		return false;
	/* A linker's new file often gets the inode number of the one that it has just deleted. */
	return status->st_ino != file->id.inode ||
	       (file->generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
		(uint32_t)generation != file->generation);
}

/* Returns NULL if the file is suitable. */
static char *rejection_reason(const struct search *search, const struct elf_file *elf, int fd,
			      const struct stat *status)
{
	const char *recorded = search->file->build_id.text;

	if (!elf)
		return string_format("is not ELF");
	if (*recorded && !build_ids_match(recorded, elf->build_id))
		return string_format("has build id %s, not %s",
				     *elf->build_id ? elf->build_id : "none", recorded);
	if (!*recorded && search->symfs->recorded_on_arm && elf->header.e_machine != EM_AARCH64 &&
	    elf->header.e_machine != EM_ARM)
		return string_format("is for another architecture");
	if (!*recorded && has_changed(search, fd, status))
		return string_format("has changed since the recording");
	return NULL;
}

/* Pins the image to the file at @location, if that is suitable. Takes that O_PATH descriptor. */
static bool candidate_try(struct search *search, int location)
{
	struct stat status;
	scoped_fd fd = regular_file_open(location, &status);

	if (fd < 0)
		return false;

	scoped(elf_file_drop) struct elf_file *elf = elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	scoped_free char *rejection = rejection_reason(search, elf, fd, &status);

	if (rejection) {
		if (!search->rejection)
			search->rejection = take(rejection);
		return false;
	}
	image_pin(search->file->image, take_fd(fd));
	return true;
}

/* perf's cache of binaries, which `perf archive` packs, is indexed by build id. */
static bool cache_try(struct search *search, int folder)
{
	const char *id = search->file->build_id.text;
	bool is_vdso = *search->file->image->path == '[';
	scoped_free char *path =
		string_format(".build-id/%.2s/%s/%s", id, id + 2, is_vdso ? "vdso" : "elf");

	return candidate_try(search, openat(folder, path, O_PATH | O_CLOEXEC));
}

/* Without a build id, the release of the kernel is all that tells one vDSO from another. */
static bool own_vdso_try(struct search *search)
{
	const struct recorded_file *file = search->file;
	struct utsname system;

	if (!file->is_64_bit_vdso || uname(&system) < 0 ||
	    (!*file->build_id.text &&
	     strcmp(system.release, search->symfs->recorded_release ?: "") != 0))
		return false;
	return candidate_try(search, own_vdso_open());
}

static bool last_resort_try(struct search *search)
{
	const struct symfs *symfs = search->symfs;
	const struct recorded_file *file = search->file;
	scoped(elf_file_drop) struct elf_file *elf =
		symfs->find ? symfs->find(symfs->context, file->build_id.text, file->image->path)
			    : NULL;

	return elf && candidate_try(search, fcntl(elf->fd, F_DUPFD_CLOEXEC, 0));
}

static bool search_run(struct search *search)
{
	const char *path = search->file->image->path;
	int root = search->symfs->root;

	if (*path == '[' ? own_vdso_try(search)
			 : candidate_try(search, path_resolve_in_root(root, path)))
		return true;
	if (!*search->file->build_id.text)
		return false;

	/* With a build id to check, it is safe to guess, and to follow links out of the folder. */
	scoped_free char *cache_path = string_format("%s/.debug", getenv("HOME") ?: "");
	scoped_fd cache = open(cache_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return candidate_try(search, openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC)) ||
	       candidate_try(search, openat(root, basename(path), O_PATH | O_CLOEXEC)) ||
	       cache_try(search, root) || cache_try(search, cache) || last_resort_try(search);
}

/* Unlike the time of modification, that of the inode's last change cannot be set back. */
static bool is_proven(const struct symfs *symfs, const struct recorded_file *file)
{
	const struct stat *status = &file->image->status;

	return *file->build_id.text || file->is_64_bit_vdso ||
	       (status->st_ino == file->id.inode &&
		nanoseconds(status->st_ctim) <= symfs->recorded_by);
}

static void missing_file_warn(struct symfs *symfs, const struct image *image, const char *rejection)
{
	const char *folder = symfs->folder;

	if (image_is_named_memory(image) || *image->path == '[' ||
	    ++symfs->missing > MAX_WARNINGS + 1)
		return;
	if (symfs->missing > MAX_WARNINGS)
		log_warning("more binaries are missing");
	else
		log_warning("%s %s %s %s, so its functions have no names; %s", image->path,
			    rejection ? "in" : "is not in", folder ?: "this machine's files",
			    rejection ?: "or cannot be read",
			    folder ? "put the recorded binary there, at that path"
				   : symfs->cure ?: "give --symfs a folder with the recorded binaries");
}

void symfs_pin(struct symfs *symfs, struct image *image)
{
	uint32_t id;

	if (!intern_find(&symfs->images, &image, sizeof(struct image *), &id) ||
	    take_replacing(symfs->files.items[id].was_searched, true))
		return;

	struct search search = { symfs, &symfs->files.items[id], NULL };

	if (!search_run(&search)) {
		missing_file_warn(symfs, image, search.rejection);
	} else if (!is_proven(symfs, search.file) && !symfs->unproven++) {
		symfs->first_unproven = image;
	}
	if (image_load(image) && symfs->folder) {
		image->root = fcntl(symfs->root, F_DUPFD_CLOEXEC, 0);
		if (!image->debug)
			image->debug = debug_file_find_in(image->elf, image->path, &image->status,
							  symfs->root);
	}
	free(search.rejection);
}
