#include "tests/support/elf_file.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>

#include "daemon/base/memory.h"

static struct elf_file *load(const char *path, Elf *elf)
{
	static uint32_t last_id;
	struct elf_file *file = new_object(struct elf_file);
	struct module *module = &file->module;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, NULL);
	GElf_Ehdr header;
	GElf_Phdr segment;
	GElf_Shdr section;

	if (!bytes || !gelf_getehdr(elf, &header))
		errx(2, "%s: %s", path, elf_errmsg(-1));
	file->path = string_format("%s", path);
	file->elf = elf;
	module->arch = arch_for_elf(header.e_machine, gelf_getclass(elf) == ELFCLASS32 ? 4 : 8);
	module->id = ++last_id;
	module->entry = header.e_entry;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		struct span span = { bytes + segment.p_offset, segment.p_filesz, segment.p_vaddr };

		if (segment.p_type == PT_LOAD)
			module->segments[module->segment_count++] = span;
		else if (segment.p_type == PT_GNU_EH_FRAME)
			module->eh_frame.header = span;
	}
	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s)) && gelf_getshdr(s, &section);) {
		const char *name = elf_strptr(elf, header.e_shstrndx, section.sh_name);
		struct span span = { bytes + section.sh_offset, section.sh_size, section.sh_addr };

		if (!strcmp(name, ".eh_frame"))
			module->eh_frame.frames = span;
		else if (!strcmp(name, ".debug_frame"))
			module->debug_frame = (struct cfi_table){ span, .is_debug_frame = true };
	}
	return file;
}

struct elf_file *elf_file_open(const char *path)
{
	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);

	elf_version(EV_CURRENT);
	return load(path, elf_begin(fd, ELF_C_READ_MMAP, NULL));
}

struct elf_file *elf_file_from_memory(const char *name, void *bytes, size_t size)
{
	elf_version(EV_CURRENT);

	struct elf_file *file = load(name, elf_memory(bytes, size));

	file->bytes = bytes;
	return file;
}

void elf_file_free(struct elf_file *file)
{
	module_deinit(&file->module);
	elf_end(file->elf);
	free(file->bytes);
	free(file->path);
	free(file);
}

uint64_t elf_file_address(struct elf_file *file, uint64_t offset)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    offset < segment.p_offset + segment.p_filesz)
			return offset - segment.p_offset + segment.p_vaddr;
	}
	return offset;
}

const char *elf_file_symbol(struct elf_file *file, uint64_t address)
{
	GElf_Shdr section;
	GElf_Sym symbol;

	for (Elf_Scn *s = NULL; (s = elf_nextscn(file->elf, s)) && gelf_getshdr(s, &section);) {
		if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(s, NULL), i, &symbol); i++) {
			if (address - symbol.st_value < symbol.st_size)
				return elf_strptr(file->elf, section.sh_link, symbol.st_name);
		}
	}
	return "?";
}
