#include "daemon/symbols/dwarf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "daemon/os/channel.h"
#include "daemon/symbols/dwarf_package.h"

/*
 * libdw opens .dwo files by their paths, and has no call that takes a descriptor. So this program
 * defines open(). In the DWARF worker, open() ignores the path and returns a duplicate of
 * `next_opened`. It may be called several times for one file, because newer versions of libdw first
 * try whether the file is a package.
 */
static bool paths_ignored;
static int next_opened = -1;

int open_or_substitute(const char *path, int flags, ...) __asm__("open");

int open_or_substitute(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list arguments;

	if (paths_ignored) {
		errno = ENOENT;
		return next_opened < 0 ? -1 : dup(next_opened);
	}
	va_start(arguments, flags);
	if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(arguments, mode_t);
	va_end(arguments);
	return openat(AT_FDCWD, path, flags, mode);
}

static int parent_open(enum message_kind kind, const char *path)
{
	scoped_free struct bytes answer = { 0 };
	int fd = -1;

	if (channel_send(CHANNEL_FD, kind, path, strlen(path), -1, NO_DEADLINE) == 0)
		channel_receive(CHANNEL_FD, &kind, &answer, &fd, NO_DEADLINE);
	return fd;
}

static bool section_is_needed(const char *name)
{
	static const char *const needed[] = { "abbrev",	  "addr",     "info",
					      "line",	  "line_str", "ranges",
					      "rnglists", "str",      "str_offsets" };
	const char *kind = strstr(name, "debug_");

	for (size_t i = 0; kind && i < ARRAY_SIZE(needed); i++) {
		if (!strcmp(kind + strlen("debug_"), needed[i]))
			return true;
	}
	return false;
}

/* libdw 0.188 asks for a section's data, and newer versions for its raw data. */
static bool section_replace(Elf_Scn *section, struct span contents)
{
	Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);

	if (!data || !raw)
		return false;
	data->d_buf = raw->d_buf = (void *)contents.data;
	data->d_size = raw->d_size = contents.size;
	return true;
}

static const char *section_name(const struct dwarf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
	if (!gelf_getshdr(section, header))
		return NULL;
	return elf_strptr(file->elf, file->file->header.e_shstrndx, header->sh_name);
}

/*
 * libdw would inflate every section at once, and may know only zlib. So this hides the sections
 * that say nothing about lines, and inflates the others. A section that is too large for
 * elf_debug_section() is left to libdw.
 */
static void sections_prepare(struct dwarf_file *file)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		const char *name = section_name(file, section, &header);

		if (!name || !strstr(name, "debug_"))
			continue;
		if (!section_is_needed(name)) {
			header.sh_type = SHT_NOBITS;
		} else if (header.sh_flags & SHF_COMPRESSED) {
			struct span contents = elf_debug_section(file->file, name);

			if (!contents.size || !section_replace(section, contents))
				continue;
			header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		}
		gelf_update_shdr(section, &header);
	}
}

/* Returns the section .debug_@kind or .zdebug_@kind, which has been inflated by now. */
static struct span section_contents(const struct dwarf_file *file, const char *kind)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		const char *name = section_name(file, section, &header) ?: "";
		size_t prefix = strspn(name, ".z");

		if (strncmp(name + prefix, "debug_", strlen("debug_")) != 0 ||
		    strcmp(name + prefix + strlen("debug_"), kind) != 0)
			continue;

		const Elf_Data *data = elf_getdata(section, NULL);

		if (data && data->d_buf)
			return (struct span){ data->d_buf, data->d_size, 0 };
	}
	return (struct span){ 0 };
}

static struct dwarf_file *single_file_open(int fd)
{
	struct dwarf_file *file = new_object(struct dwarf_file);

	file->file = elf_file_open(fd);
	if (!file->file) {
		free(file);
		return NULL;
	}
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (file->elf) {
		sections_prepare(file);
		/*
		 * The file is mapped by now, so its descriptor can be replaced. libdw looks for a
		 * .dwo with a relative path only if this descriptor has a path that the worker can
		 * reach. Standard input is /dev/null, which has one.
		 */
		dup2(STDIN_FILENO, fd);
		file->dwarf = DW(begin_elf)(file->elf, DWARF_C_READ, NULL);
	}
	if (!file->dwarf) {
		dwarf_file_close(file);
		return NULL;
	}
	file->lines = section_contents(file, "line");
	file->line_strings = section_contents(file, "line_str");
	file->strings = section_contents(file, "str");
	return file;
}

struct dwarf_file *dwarf_file_open(int fd)
{
	paths_ignored = true;

	struct dwarf_file *file = single_file_open(fd);

	if (file && elf_file_section(file->file, ".gnu_debugaltlink"))
		file->shared = single_file_open(parent_open(MESSAGE_OPEN_SHARED, ""));
	if (file && file->shared)
		DW(setalt)(file->dwarf, file->shared->dwarf);
	return file;
}

void dwarf_file_close(struct dwarf_file *file)
{
	if (!file)
		return;
	DW(end)(file->dwarf);
	elf_end(file->elf);
	elf_file_close(file->file);
	dwarf_file_close(file->shared);
	dwarf_package_close(file->package);
	free(file);
}

/*
 * Unlike die_string(), this reads only the entry's own attributes. Following those of a skeleton
 * would make libdw look for the split unit too early, and it tries only once.
 */
static const char *own_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return DW(formstring)(DW(attr)(die, name, &attribute));
}

bool dwarf_file_split_unit(struct dwarf_file *file, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
	const char *name =
		own_string(skeleton, DW_AT_dwo_name) ?: own_string(skeleton, DW_AT_GNU_dwo_name);
	const char *folder = own_string(skeleton, DW_AT_comp_dir);
	uint64_t id;

	if (!name || DW(cu_info)(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return false;
	if (!take_replacing(file->package_sought, true))
		file->package = dwarf_package_open(parent_open(MESSAGE_OPEN_PACKAGE, ""));
	next_opened = file->package ? dwarf_package_extract(file->package, id) : -1;
	if (next_opened < 0) {
		scoped_free char *joined =
			folder && name[0] != '/' ? string_format("%s/%s", folder, name) : NULL;

		next_opened = parent_open(MESSAGE_OPEN_SPLIT, joined ?: name);
	}

	bool found =
		!DW(cu_info)(skeleton->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL) && unit->addr;

	fd_drop(&next_opened);
	return found;
}

const char *die_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return DW(formstring)(DW(attr_integrate)(die, name, &attribute));
}

uint64_t die_number(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return DW(formudata)(DW(attr_integrate)(die, name, &attribute), &number) ? 0 : number;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name);
}
