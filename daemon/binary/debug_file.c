#include "daemon/binary/debug_file.h"

#include <limits.h>
#include <zlib.h>

#include "daemon/os/paths.h"
#include "daemon/os/user_file.h"

#define DEBUG_ROOT "/usr/lib/debug"
/* Capture waits while a checksum is computed. */
#define MAX_CHECKSUMMED_SIZE (256 << 20)

struct search {
	const struct stat *owner;
	pid_t tid; /* the task whose mounts the search goes through, or 0 */
	/* A candidate must have the first of these three that is set. */
	const char *section;
	const char *build_id;
	uint32_t checksum;
	char *link;
	char *paths[4];
	size_t path_count;
};

static void search_drop(struct search *search)
{
	free(search->link);
	for (size_t i = 0; i < search->path_count; i++)
		free(search->paths[i]);
}

/* The section holds a file's name, padding to four bytes, and the file's CRC-32. */
static void link_read(struct search *search, const struct elf_file *file)
{
	struct span section = elf_section_bytes(file, elf_file_section(file, ".gnu_debuglink"));
	scoped_free char *name = elf_string(&section, 0, NAME_MAX);

	if (!name || strchr(name, '/'))
		return;

	struct cursor c = cursor_at(&section, (strlen(name) + 4) & ~(size_t)3);

	search->checksum = cursor_uint(&c, 4);
	if (!c.failed)
		search->link = take(name);
}

static bool candidate_fits(const struct search *search, const struct elf_file *candidate)
{
	if (search->section)
		return elf_file_section(candidate, search->section);
	if (search->build_id[0])
		return !strcmp(search->build_id, candidate->build_id);
	return candidate->bytes.size <= MAX_CHECKSUMMED_SIZE &&
	       crc32_z(0, candidate->bytes.data, candidate->bytes.size) == search->checksum;
}

static struct elf_file *search_root(const struct search *search, int root)
{
	for (size_t i = 0; root >= 0 && i < search->path_count; i++) {
		struct stat status;
		int fd = user_file_open_as(root, search->paths[i],
					   (struct io_client){ search->tid, search->owner->st_uid },
					   search->owner->st_gid, &status);
		scoped(elf_file_drop) struct elf_file *candidate =
			fd < 0 ? NULL : elf_file_open(fd);

		/* A link often names the stripped file itself, which must not be taken. */
		if (candidate && candidate_fits(search, candidate) &&
		    (status.st_ino != search->owner->st_ino ||
		     status.st_dev != search->owner->st_dev))
			return take(candidate);
	}
	return NULL;
}

/* @root may be -1. */
static struct elf_file *search_run(const struct search *search, int root)
{
	scoped_fd own_root = root_open(0);
	struct elf_file *found = search_root(search, root);

	return found ? found : search_root(search, own_root);
}

static void build_id_path_add(struct search *search)
{
	if (strlen(search->build_id) > 2)
		search->paths[search->path_count++] =
			string_format(DEBUG_ROOT "/.build-id/%.2s/%s.debug", search->build_id,
				      search->build_id + 2);
}

/* Adds @path. If it is relative, it counts from the folder of the file @neighbour. */
static void relative_path_add(struct search *search, const char *neighbour, const char *path)
{
	int length = path[0] == '/' ? 0 : (int)(basename(neighbour) - neighbour);

	search->paths[search->path_count++] = string_format("%.*s%s", length, neighbour, path);
}

static struct elf_file *separate_file_find(const struct elf_file *file, const char *path,
					   const struct stat *owner, int root, pid_t tid)
{
	scoped(search_drop) struct search search = { .owner = owner,
						     .tid = tid,
						     .build_id = file->build_id };
	const char *slash = strrchr(path, '/');

	build_id_path_add(&search);
	link_read(&search, file);
	if (search.link && slash) {
		int length = (int)(slash - path);

		search.paths[search.path_count++] =
			string_format("%.*s/%s", length, path, search.link);
		search.paths[search.path_count++] =
			string_format("%.*s/.debug/%s", length, path, search.link);
		search.paths[search.path_count++] =
			string_format(DEBUG_ROOT "%.*s/%s", length, path, search.link);
	}
	return search_run(&search, root);
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct stat *owner, pid_t tid)
{
	scoped_fd root = tid ? root_open(tid) : -1;

	return separate_file_find(file, path, owner, root, tid);
}

struct elf_file *debug_file_find_in(const struct elf_file *file, const char *path,
				    const struct stat *owner, int root)
{
	return separate_file_find(file, path, owner, root, 0);
}

static char *separate_path(const struct dwarf_origin *origin)
{
	return origin->is_separate ? descriptor_path(origin->file->fd) : NULL;
}

/* The section holds a path, and then a build id. */
struct elf_file *debug_file_find_shared(const struct dwarf_origin *origin,
					char build_id[BUILD_ID_TEXT_SIZE])
{
	scoped(search_drop) struct search search = { .owner = origin->owner, .build_id = build_id };
	struct span section = elf_section_bytes(
		origin->file, elf_file_section(origin->file, ".gnu_debugaltlink"));
	scoped_free char *path = elf_string(&section, 0, PATH_MAX);
	scoped_free char *own_path = separate_path(origin);
	struct cursor c = cursor_at(&section, path ? strlen(path) + 1 : section.size);
	size_t size = cursor_left(&c);

	build_id[0] = '\0';
	if (!path || !size || size > BUILD_ID_MAX_SIZE)
		return NULL;
	build_id_format(build_id, cursor_take(&c, size), size);
	build_id_path_add(&search);
	relative_path_add(&search, own_path ?: origin->path, path);
	return search_run(&search, origin->root);
}

struct elf_file *debug_file_find_split(const struct dwarf_origin *origin, const char *path)
{
	scoped(search_drop) struct search search = { .owner = origin->owner,
						     .section = ".debug_info.dwo" };
	scoped_free char *debug_path = separate_path(origin);

	if (strnlen(path, PATH_MAX) == PATH_MAX)
		return NULL;
	relative_path_add(&search, origin->path, path);
	relative_path_add(&search, origin->path, basename(path));
	if (debug_path)
		relative_path_add(&search, debug_path, basename(path));
	return search_run(&search, origin->root);
}

struct elf_file *debug_file_find_package(const struct dwarf_origin *origin, const char *program)
{
	scoped(search_drop) struct search search = { .owner = origin->owner,
						     .section = ".debug_cu_index" };
	scoped_free char *debug_path = separate_path(origin);
	scoped_free char *name = string_format("%s.dwp", program);
	scoped_free char *own_name = string_format("%s.dwp", basename(origin->path));

	relative_path_add(&search, origin->path, own_name);
	if (strcmp(name, own_name) != 0)
		relative_path_add(&search, origin->path, name);
	if (debug_path)
		relative_path_add(&search, debug_path, name);
	return search_run(&search, origin->root);
}
