#include "daemon/process/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "daemon/base/clock.h"
#include "daemon/process/debug_file.h"
#include "daemon/process/paths.h"

/*
 * Names are looked up at the end, and by then `cp` may have written another program into the same
 * inode. So we keep a copy of small files, except the system's: packages replace files by renaming.
 */
#define MAX_COPIED_FILE_SIZE (4 << 20)
#define MAX_COPIED_TOTAL_SIZE (24 << 20)

static size_t copied_total_size;
static uint32_t last_module_id;

struct image *image_new(enum image_kind kind, const char *path)
{
	struct image *image = new_object(struct image);

	image->kind = kind;
	image->references = 1;
	image->path = allocated(strdup(path));
	image->fd = -1;
	return image;
}

void image_pin(struct image *image, int fd)
{
	image->fd = fd;
	fstat(fd, &image->status);
}

struct image *image_from_file(const char *path)
{
	struct stat status;
	int fd = regular_file_open(open(path, O_PATH | O_CLOEXEC), &status);

	if (fd < 0)
		return NULL;

	struct image *image = image_new(IMAGE_FILE, path);

	image_pin(image, fd);
	return image;
}

void image_unref(struct image *image)
{
	if (!image || --image->references)
		return;
	if (image->copied)
		copied_total_size -= image->status.st_size;
	module_deinit(&image->module);
	elf_file_close(image->elf);
	elf_file_close(image->debug);
	fd_drop(&image->fd);
	free(image->path);
	free(image);
}

bool image_is_overwritten(const struct image *image)
{
	struct stat now;

	/* Not the change time, which a rename or an unlink moves too. */
	return image->fd >= 0 && !image->copied && !fstat(image->fd, &now) &&
	       (now.st_size != image->status.st_size ||
		nanoseconds(now.st_mtim) != nanoseconds(image->status.st_mtim));
}

/* A new descriptor of the image's bytes, or -1 if they are gone. */
static int contents_open(struct image *image)
{
	size_t size = image->status.st_size;
	bool worth_copying = size <= MAX_COPIED_FILE_SIZE && image->status.st_nlink &&
			     copied_total_size + size <= MAX_COPIED_TOTAL_SIZE &&
			     strncmp(image->path, "/usr/", 5) != 0 &&
			     strncmp(image->path, "/lib", 4) != 0;
	scoped_fd copy = worth_copying ? memfd_create("unspool-image", MFD_CLOEXEC) : -1;
	bool copied = copy >= 0 && sendfile(copy, image->fd, &(off_t){ 0 }, size) == (ssize_t)size;

	if (image_is_overwritten(image))
		return -1;
	if (!copied)
		return fcntl(image->fd, F_DUPFD_CLOEXEC, 0);
	image->copied = true;
	copied_total_size += size;
	return take_fd(copy);
}

static struct span debug_frame_load(struct module *module)
{
	struct image *image = (struct image *)((char *)module - offsetof(struct image, module));
	struct span section = elf_debug_section(image->elf, ".debug_frame");

	if (!section.size && image->debug)
		section = elf_debug_section(image->debug, ".debug_frame");
	return section;
}

static uint64_t section_address(const struct elf_file *elf, const char *name)
{
	const GElf_Shdr *section = elf_file_section(elf, name);

	return section ? section->sh_addr : 0;
}

static void module_fill(struct module *module, const struct elf_file *elf)
{
	*module = (struct module){
		.arch = arch_for_elf(elf->header.e_machine, elf->word_size),
		.id = ++last_module_id,
		.entry = elf->header.e_entry,
		.text_base = section_address(elf, ".text"),
		.data_base = section_address(elf, ".got.plt") ?: section_address(elf, ".got"),
		.load_debug_frame = debug_frame_load,
	};
	array_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && module->segment_count < MODULE_MAX_SEGMENTS)
			module->segments[module->segment_count++] = elf_segment_bytes(elf, segment);
	}

	/* The loader's view comes first: a program runs as well with its section headers wrong. */
	module->eh_frame.header =
		elf_segment_bytes(elf, elf_file_segment_of_type(elf, PT_GNU_EH_FRAME));
	if (!module->eh_frame.header.size)
		module->eh_frame.frames =
			elf_section_bytes(elf, elf_file_section(elf, ".eh_frame"));
}

bool image_load(struct image *image, pid_t tid)
{
	if (image->loaded || image->fd < 0)
		return image->elf;

	image->loaded = true;
	image->elf = elf_file_open(contents_open(image));
	if (!image->elf)
		return false;
	module_fill(&image->module, image->elf);
	/* Now, because a container's files are out of reach once its processes have ended. */
	image->debug = debug_file_find(image->elf, image->path, &image->status, tid);
	return true;
}

static bool is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

const GElf_Phdr *image_segment_at_offset(const struct image *image, uint64_t file_offset)
{
	const GElf_Phdr *found = NULL;

	/* A mapping starts on a page boundary, so its first page may end another segment. */
	array_for_each(segment, &image->elf->segments) {
		if (segment->p_type == PT_LOAD &&
		    file_offset >= (segment->p_offset & -(uint64_t)getpagesize()) &&
		    file_offset < segment->p_offset + segment->p_filesz &&
		    (!found || is_code(segment) || !is_code(found)))
			found = segment;
	}
	return found;
}

const GElf_Phdr *image_segment_at_address(const struct image *image, uint64_t address)
{
	array_for_each(segment, &image->elf->segments) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}
