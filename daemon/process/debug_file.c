#include "daemon/process/debug_file.h"

#include <limits.h>
#include <zlib.h>

#include "daemon/process/paths.h"

#define DEBUG_ROOT "/usr/lib/debug"
/* Capture waits while we compute a checksum. */
#define MAX_CHECKSUMMED_SIZE (256 << 20)

struct search {
	const struct elf_file *file;
	const struct stat *owner;
	char *link;
	uint32_t checksum;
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
static void link_read(struct search *search)
{
	struct span section =
		elf_section_bytes(search->file, elf_file_section(search->file, ".gnu_debuglink"));
	scoped_free char *name = elf_string(&section, 0, NAME_MAX);

	if (!name || strchr(name, '/'))
		return;

	struct cursor c = cursor_at(&section, (strlen(name) + 4) & ~(size_t)3);

	search->checksum = cursor_uint(&c, 4);
	if (!c.failed)
		search->link = take(name);
}

static bool belongs(const struct search *search, const struct elf_file *candidate)
{
	if (search->file->build_id[0])
		return !strcmp(search->file->build_id, candidate->build_id);
	return candidate->bytes.size <= MAX_CHECKSUMMED_SIZE &&
	       crc32_z(0, candidate->bytes.data, candidate->bytes.size) == search->checksum;
}

static struct elf_file *search_root(const struct search *search, pid_t tid)
{
	scoped_fd root = root_open(tid);

	for (size_t i = 0; root >= 0 && i < search->path_count; i++) {
		struct stat status;
		int fd = regular_file_open_as(root, search->paths[i], search->owner->st_uid,
					      search->owner->st_gid, &status);
		scoped(elf_file_drop) struct elf_file *candidate =
			fd < 0 ? NULL : elf_file_open(fd);

		/* A link often has the name of the stripped file itself. */
		if (candidate && belongs(search, candidate) &&
		    (status.st_ino != search->owner->st_ino ||
		     status.st_dev != search->owner->st_dev))
			return take(candidate);
	}
	return NULL;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *path,
				 const struct stat *owner, pid_t tid)
{
	scoped(search_drop) struct search search = { .file = file, .owner = owner };
	const char *slash = strrchr(path, '/');

	if (strlen(file->build_id) > 2)
		search.paths[search.path_count++] = string_format(
			DEBUG_ROOT "/.build-id/%.2s/%s.debug", file->build_id, file->build_id + 2);
	link_read(&search);
	if (search.link && slash) {
		int length = (int)(slash - path);

		search.paths[search.path_count++] =
			string_format("%.*s/%s", length, path, search.link);
		search.paths[search.path_count++] =
			string_format("%.*s/.debug/%s", length, path, search.link);
		search.paths[search.path_count++] =
			string_format(DEBUG_ROOT "%.*s/%s", length, path, search.link);
	}
	return (tid ? search_root(&search, tid) : NULL) ?: search_root(&search, 0);
}
