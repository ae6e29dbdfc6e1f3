#include "daemon/symbols/recorded_image.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "daemon/base/text.h"
#include "daemon/binary/debug_file.h"
#include "daemon/os/paths.h"
#include "daemon/symbols/plain_file.h"

#define VDSO_PATH "[vdso]"

/* The vDSO is a whole ELF file in memory, and its section headers come last. */
static int vdso_open(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
	scoped_fd fd = memfd_create("unspool-vdso", MFD_CLOEXEC);

	return fd >= 0 && write(fd, header, size) == (ssize_t)size ? take_fd(fd) : -1;
}

static struct image *image_open(const char *path, const char *build_id, char **problem)
{
	struct stat status;
	int fd = strcmp(path, VDSO_PATH) ? plain_file_open(path, &status) : vdso_open();
	int error = errno;
	scoped(elf_file_drop) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);

	if (file && !strcmp(file->build_id, build_id)) {
		struct image *image = image_from_elf_file(take(file), path);
		scoped_free char *real_path = descriptor_path(image->elf->fd);

		image->debug = debug_file_find(image->elf, *path == '/' ? path : real_path ?: path,
					       &image->status, 0);
		return image;
	}
	/* The first file that exists has the most telling problem. */
	if (*problem && (fd < 0 || !text_ends_with(*problem, plain_file_problem(ENOENT))))
		return NULL;
	free(*problem);
	if (fd < 0)
		*problem = string_format("%s %s", path, plain_file_problem(error));
	else if (!file)
		*problem = string_format("%s is not the file that ran: it is not ELF", path);
	else
		*problem = string_format("%s is not the file that ran: its build id is %s, not %s",
					 path, *file->build_id ? file->build_id : "missing",
					 *build_id ? build_id : "missing");
	return NULL;
}

struct image *recorded_image_open(const struct path_map *map, const char *path,
				  const char *build_id, char **problem)
{
	scoped_free char *text = NULL;
	struct image *image = NULL;

	array_for_each(rule, map) {
		scoped_free char *mapped = path_rule_apply(rule, path);

		if (mapped && !image)
			image = image_open(mapped, build_id, &text);
	}
	image = image ?: image_open(path, build_id, &text);
	if (!image && problem)
		*problem = take(text);
	return image;
}
