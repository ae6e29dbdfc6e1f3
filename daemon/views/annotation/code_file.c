#include "daemon/views/annotation/code_file.h"

#include "daemon/base/clock.h"
#include "daemon/os/paths.h"
#include "daemon/profile/kernel_mapping.h"
#include "daemon/symbols/debug_dirs.h"
#include "daemon/symbols/debuginfod.h"
#include "daemon/symbols/recorded_image.h"

void code_file_free(struct code_file *file)
{
	image_names_free(file->names);
	free(file->problem);
	free(file->remark);
	free(file->checksums.items);
	free(file);
}

bool code_file_is_generated(const struct code_file *file)
{
	return !*file->path ||
	       (*file->path == '[' && !*file->build_id && !is_kernel_mapping(file->path));
}

static struct image *image_of(struct elf_file *elf, const char *path)
{
	if (!elf)
		return NULL;

	/* The image has the file's real path, since .dwo files are sought beside it. */
	scoped_free char *real_path = descriptor_path(elf->fd);

	return image_from_elf_file(elf, real_path ?: path);
}

/*
 * Without a build id, only its age can show that a program is not the one that ran. A profile could
 * also name a file that its author has never seen, such as a core dump.
 */
static struct image *unidentified_check(struct code_file *file, struct image *image,
					uint64_t recorded)
{
	uint16_t type = image->elf->header.e_type;

	if (type != ET_EXEC && type != ET_DYN)
		file->problem = string_format("%s is not the file that ran: it is not a program",
					      image->path);
	else if (recorded && nanoseconds(image->status.st_mtim) > recorded)
		file->problem = string_format(
			"%s is not the file that ran: it has no build id, and is newer than the profile; profile the program again",
			image->path);
	else if (!geteuid() && !(image->status.st_mode & S_IROTH))
		file->problem = string_format(
			"%s is not shown, as it is private and has no build id, and unspool runs as root; link it with -Wl,--build-id",
			image->path);
	if (file->problem) {
		image_unref(image);
		return NULL;
	}
	file->remark = string_format(
		"%s has no build id, so it may not be the file that ran; link it with -Wl,--build-id",
		image->path);
	return image;
}

static struct image *kernel_seek(struct code_file *file, const struct symbolize_options *options)
{
	struct elf_file *elf = strcmp(file->path, KERNEL_MAPPING_PATH)
				       ? NULL
				       : debug_dirs_find_code(options->debug_dirs, file->build_id);

	if (elf)
		file->remark = string_format(
			"the kernel patches its code at run time, so some instructions differ from those that ran");
	else if (!strcmp(file->path, KERNEL_MAPPING_PATH))
		file->problem = string_format(
			"the kernel's code was not found; pass the vmlinux of the kernel that ran to --debug-dir");
	else
		file->problem = string_format(
			"%s is a kernel module or a BPF program, whose code unspool does not read",
			file->path);
	return image_of(elf, file->path);
}

static struct image *program_seek(struct code_file *file, const struct symbolize_options *options,
				  uint64_t recorded)
{
	scoped_free char *problem = NULL;
	struct image *image =
		recorded_image_open(options->path_map, file->path, file->build_id, &problem);

	if (image && !*file->build_id)
		image = unidentified_check(file, image, recorded);
	file->is_at_path = image;
	if (image || file->problem)
		return image;

	struct elf_file *elf = debug_dirs_find_code(options->debug_dirs, file->build_id)
				       ?: debuginfod_fetch_code(file->build_id, file->path);

	if (elf)
		return image_of(elf, file->path);
	file->problem = string_format(
		"%s; %s", problem,
		*file->build_id
			? "pass the program that ran to --debug-dir, or set DEBUGINFOD_URLS"
			: "the profile has no build id for it, so give its place with --source-map FROM=TO");
	/* A debug file still has the checksums of the sources. */
	return image_of(debug_dirs_find(options->debug_dirs, file->build_id, file->path)
				?: debuginfod_fetch(file->build_id, file->path),
			file->path);
}

void code_file_seek(struct code_file *file, const struct symbolize_options *options,
		    uint64_t recorded)
{
	if (take_replacing(file->is_sought, true) || code_file_is_generated(file))
		return;

	struct image *image = is_kernel_mapping(file->path) ? kernel_seek(file, options)
							    : program_seek(file, options, recorded);

	if (!image)
		return;
	file->names = image_names_new(image, file->path, options);
	file->names->files.has_searched = is_kernel_mapping(file->path);
	symbol_files_prepare(&file->names->files);
	image_unref(image);
}
