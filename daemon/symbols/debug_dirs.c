#include "daemon/symbols/debug_dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/base/intern.h"
#include "daemon/base/log.h"

/* The search of one folder stops after this many files and subfolders. */
#define MAX_ENTRIES 1000000

/* What a file holds. Of several files with one build id, the one with the highest sum is used. */
enum {
	HAS_BUILD_ID = 1,
	HAS_CODE = 2,
	HAS_SYMBOLS = 4,
	HAS_DWARF = 8,
};

struct candidate {
	char *path;
	unsigned int contents;
	char *code_path; /* of any file of that build which has HAS_CODE, or NULL */
};

struct debug_dir {
	char *path;
	bool is_indexed;
	struct intern build_ids;
	ARRAY(struct candidate) best; /* for each of `build_ids` */
	unsigned int best_match;      /* the contents of the best file that was asked for */
};

struct debug_dirs {
	ARRAY(struct debug_dir) list;
	char *first_request; /* "PATH (build id ID)" */
};

/* A breadth-first search, so that the limit cuts off the deepest folders. */
struct search {
	struct debug_dir *dir;
	ARRAY(char *) folders;
	struct intern visited; /* the device and inode of each folder, as links may form cycles */
	size_t entries;
	size_t failures;     /* the entries that could not be read */
	char *first_failure; /* "PATH: REASON" */
};

/*
 * Opens only regular files, because opening a device can have effects. Returns -1 on failure, with
 * errno 0 if the only reason is that the file is not ELF.
 */
static int elf_descriptor_open(int folder, const char *path)
{
	struct stat status;
	char magic[SELFMAG];

	errno = 0;
	if (fstatat(folder, path, &status, 0) < 0 || !S_ISREG(status.st_mode) ||
	    status.st_size < (off_t)sizeof(Elf64_Ehdr))
		return -1;

	scoped_fd fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return take_fd(fd);
}

int debug_dirs_add(struct debug_dirs **dirs, const char *path)
{
	scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 && errno == ENOTDIR)
		fd = elf_descriptor_open(AT_FDCWD, path);
	if (fd < 0 && !errno)
		return error_set(
			EINVAL,
			"--debug-dir %s is neither a folder nor an ELF file; if it is an archive or a package, unpack it first",
			path);
	if (fd < 0)
		return error_set(
			errno,
			"cannot open --debug-dir %s: %m; name a folder of unstripped programs or debug files",
			path);
	if (!*dirs)
		*dirs = new_object(struct debug_dirs);
	array_append(&(*dirs)->list, (struct debug_dir){ .path = allocated(strdup(path)) });
	return 0;
}

void debug_dirs_free(struct debug_dirs *dirs)
{
	if (!dirs)
		return;
	array_for_each(dir, &dirs->list) {
		array_for_each(candidate, &dir->best) {
			free(candidate->path);
			free(candidate->code_path);
		}
		free(dir->best.items);
		intern_deinit(&dir->build_ids);
		free(dir->path);
	}
	free(dirs->list.items);
	free(dirs->first_request);
	free(dirs);
}

static unsigned int contents_of(const struct elf_file *file)
{
	if (!file || !file->build_id[0])
		return 0;

	/* Go's own table names functions as well as a symbol table does. */
	bool has_symbols = elf_file_has_symbol_table(file) || elf_file_has(file, ".gopclntab");

	return HAS_BUILD_ID | (elf_file_has(file, ".text") ? HAS_CODE : 0) |
	       (has_symbols ? HAS_SYMBOLS : 0) | (elf_file_has_dwarf(file) ? HAS_DWARF : 0);
}

static void candidate_offer(struct debug_dir *dir, const struct elf_file *file, const char *path)
{
	unsigned int contents = contents_of(file);

	if (!contents)
		return;

	uint32_t id = intern_add(&dir->build_ids, file->build_id, strlen(file->build_id));

	if (id == dir->best.count)
		array_append(&dir->best, (struct candidate){ 0 });

	struct candidate *best = &dir->best.items[id];

	if ((contents & HAS_CODE) && !best->code_path)
		best->code_path = allocated(strdup(path));
	if (contents > best->contents) {
		free(take_replacing(best->path, allocated(strdup(path))));
		best->contents = contents;
	}
}

/* The kernel's own file systems hold no programs, and reading their files can have effects. */
static bool folder_is_worth_reading(struct search *search, int folder)
{
	size_t known = intern_count(&search->visited);
	struct statfs file_system;
	struct stat status;

	if (fstat(folder, &status) < 0 || fstatfs(folder, &file_system) < 0 ||
	    file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC)
		return false;

	const uint64_t identity[] = { status.st_dev, status.st_ino };

	return intern_add(&search->visited, identity, sizeof(identity)) == known;
}

static bool is_folder(int parent, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return fstatat(parent, entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

/* Notes why @path could not be opened. A link that leads nowhere hides nothing. */
static void failure_note(struct search *search, const char *path)
{
	int error = errno;

	if (!error || error == ENOENT || error == ENOTDIR || error == ELOOP || search->failures++)
		return;
	search->first_failure = string_format("%s: %s", path, strerror(error));
}

static void file_index(struct search *search, int folder, const char *name, const char *path)
{
	int fd = elf_descriptor_open(folder, name);

	if (fd < 0) {
		failure_note(search, path);
		return;
	}

	scoped(elf_file_drop) struct elf_file *file = elf_file_open(fd);

	candidate_offer(search->dir, file, path);
}

static void folder_index(struct search *search, const char *path)
{
	scoped(dir_drop) DIR *folder = opendir(path);

	if (!folder)
		failure_note(search, path);
	if (!folder || !folder_is_worth_reading(search, dirfd(folder)))
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		if (++search->entries > MAX_ENTRIES)
			return;

		scoped_free char *child = string_format("%s/%s", path, entry->d_name);

		if (is_folder(dirfd(folder), entry))
			array_append(&search->folders, take(child));
		else
			file_index(search, dirfd(folder), entry->d_name, child);
	}
}

static void dir_index(struct debug_dir *dir)
{
	struct search search = { .dir = dir };

	/* The path is that of either a file or a folder. */
	file_index(&search, AT_FDCWD, dir->path, dir->path);
	folder_index(&search, dir->path);
	for (size_t i = 0; i < search.folders.count; i++) {
		scoped_free char *path = search.folders.items[i];

		if (search.entries <= MAX_ENTRIES)
			folder_index(&search, path);
	}
	if (search.entries > MAX_ENTRIES)
		log_warning(
			"--debug-dir %s holds more than %d files, and the rest were not searched; name a smaller folder",
			dir->path, MAX_ENTRIES);
	if (search.failures)
		log_warning(
			"cannot read %zu of the entries of --debug-dir %s, such as %s; they were not searched",
			search.failures, dir->path, search.first_failure);
	free(search.first_failure);
	free(search.folders.items);
	intern_deinit(&search.visited);
}

/* The build id is checked on every open, since a path says nothing certain about its file. */
static struct elf_file *verified_open(const char *path, const char *build_id)
{
	int fd = elf_descriptor_open(AT_FDCWD, path);
	scoped(elf_file_drop) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);

	return file && !strcmp(file->build_id, build_id) ? take(file) : NULL;
}

static const struct candidate *candidate_find(struct debug_dir *dir, const char *build_id)
{
	uint32_t id;

	if (!take_replacing(dir->is_indexed, true))
		dir_index(dir);
	return intern_find(&dir->build_ids, build_id, strlen(build_id), &id) ? &dir->best.items[id]
									     : NULL;
}

static struct elf_file *dir_find(struct debug_dir *dir, const char *build_id)
{
	static const char *const trees[] = { "/.build-id", "" };

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		scoped_free char *path = string_format("%s%s/%.2s/%s.debug", dir->path, trees[i],
						       build_id, build_id + 2);
		scoped(elf_file_drop) struct elf_file *file = verified_open(path, build_id);

		if (contents_of(file) & HAS_DWARF)
			return take(file);
	}

	const struct candidate *candidate = candidate_find(dir, build_id);

	return candidate ? verified_open(candidate->path, build_id) : NULL;
}

struct elf_file *debug_dirs_find(struct debug_dirs *dirs, const char *build_id, const char *path)
{
	struct elf_file *best = NULL;

	if (!dirs || !is_build_id(build_id))
		return NULL;
	/* Nobody expects a folder to hold the vDSO or the kernel, so they are poor examples. */
	if (!dirs->first_request && *path != '[')
		dirs->first_request = string_format("%s (build id %s)", path, build_id);
	array_for_each(dir, &dirs->list) {
		scoped(elf_file_drop) struct elf_file *file = dir_find(dir, build_id);
		unsigned int contents = contents_of(file);

		if (contents > dir->best_match)
			dir->best_match = contents;
		if (contents > contents_of(best)) {
			elf_file_close(best);
			best = take(file);
		}
	}
	return best;
}

struct elf_file *debug_dirs_find_code(struct debug_dirs *dirs, const char *build_id)
{
	if (!dirs)
		return NULL;
	array_for_each(dir, &dirs->list) {
		const struct candidate *candidate = candidate_find(dir, build_id);

		if (candidate && candidate->code_path)
			return verified_open(candidate->code_path, build_id);
	}
	return NULL;
}

void debug_dirs_warn_unused(const struct debug_dirs *dirs)
{
	if (!dirs)
		return;
	array_for_each(dir, &dirs->list) {
		if (dir->best_match >= HAS_SYMBOLS)
			continue;
		if (dir->best_match)
			log_warning(
				"--debug-dir %s matched only stripped files; it needs the unstripped programs or their debug files",
				dir->path);
		else if (!dirs->first_request)
			log_warning(
				"--debug-dir %s was not used, as each sampled file has its names already or has no build id; -Wl,--build-id gives a program one",
				dir->path);
		else
			log_warning(
				"--debug-dir %s matched nothing: no file in it has the build id of a file that lacks names or lines, such as %s; it needs files of the very build that ran",
				dir->path, dirs->first_request);
	}
}
