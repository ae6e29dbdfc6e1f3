#include "daemon/symbols/dwarf_package.h"

#include <sys/mman.h>

#include "daemon/base/bytes.h"
#include "daemon/binary/elf_file.h"

#define INDEX_HEADER_SIZE 16
/* The index has no column for the strings, which all units share. */
#define WHOLE 0

/*
 * The sections that lines need. The column ids are the DW_SECT_ values of the index. GNU's version
 * 2 of the index has no range lists.
 */
static const struct {
	const char *name;
	uint32_t column_id, since_version;
} parts[] = {
	{ ".debug_info.dwo", 1, 2 },	    { ".debug_abbrev.dwo", 3, 2 },
	{ ".debug_str_offsets.dwo", 6, 2 }, { ".debug_rnglists.dwo", 8, 5 },
	{ ".debug_str.dwo", WHOLE, 2 },
};

struct dwarf_package {
	struct elf_file *file;
	struct span index, sections[ARRAY_SIZE(parts)];
	uint64_t version, columns, units, slots;
};

struct dwarf_package *dwarf_package_open(int fd)
{
	struct elf_file *file = elf_file_open(fd);

	if (!file)
		return NULL;

	struct dwarf_package *package = new_object(struct dwarf_package);

	package->file = file;
	package->index = elf_debug_section(file, ".debug_cu_index");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		package->sections[i] = elf_debug_section(file, parts[i].name);

	struct cursor c = cursor_at(&package->index, 0);

	package->version = cursor_uint(&c, 4);
	package->columns = cursor_uint(&c, 4);
	package->units = cursor_uint(&c, 4);
	package->slots = cursor_uint(&c, 4);
	if (package->slots > cursor_left(&c) / 12 || package->columns > cursor_left(&c) / 4)
		package->slots = 0;
	return package;
}

void dwarf_package_close(struct dwarf_package *package)
{
	if (package)
		elf_file_close(package->file);
	free(package);
}

static uint64_t index_number(const struct dwarf_package *package, uint64_t offset, size_t width)
{
	struct cursor c = cursor_at(&package->index, INDEX_HEADER_SIZE + offset);

	return cursor_uint(&c, width);
}

/* Looks @id up in the index's hash table. Returns its row, which counts from 1, or else 0. */
static uint64_t row_find(const struct dwarf_package *package, uint64_t id)
{
	for (uint64_t probe = 0; probe < package->slots; probe++) {
		uint64_t slot = (id + probe * (id >> 32 | 1)) & (package->slots - 1);
		uint64_t row = index_number(package, 8 * package->slots + 4 * slot, 4);

		if (!row || index_number(package, 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

/* After the hash table come a row of column ids, the rows of offsets, and the rows of sizes. */
static uint64_t cell(const struct dwarf_package *package, uint64_t row, uint64_t column)
{
	return index_number(package, 12 * package->slots + 4 * (row * package->columns + column),
			    4);
}

static struct span contribution(const struct dwarf_package *package, uint64_t row, size_t part)
{
	const struct span *section = &package->sections[part];

	if (parts[part].column_id == WHOLE)
		return *section;
	for (uint64_t column = 0; column < package->columns; column++) {
		if (cell(package, 0, column) != parts[part].column_id ||
		    package->version < parts[part].since_version)
			continue;

		struct cursor c = cursor_at(section, cell(package, row, column));
		uint64_t size = cell(package, package->units + row, column);
		const uint8_t *data = cursor_take(&c, size);

		return (struct span){ data, data ? size : 0, 0 };
	}
	return (struct span){ 0 };
}

static bool write_all(int fd, const void *data, size_t size)
{
	return write(fd, data, size) == (ssize_t)size;
}

/* DWARF states its own sizes, so a 64-bit container serves 32-bit programs too. */
int dwarf_package_extract(struct dwarf_package *package, uint64_t id)
{
	enum {
		NAMES = 1 + ARRAY_SIZE(parts)
	};
	struct {
		Elf64_Ehdr file;
		Elf64_Shdr sections[NAMES + 1];
	} headers = { .file = {
			      .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					   ELFDATA2LSB, EV_CURRENT },
			      .e_type = ET_REL,
			      .e_version = EV_CURRENT,
			      .e_shoff = sizeof(Elf64_Ehdr),
			      .e_ehsize = sizeof(Elf64_Ehdr),
			      .e_shentsize = sizeof(Elf64_Shdr),
			      .e_shnum = NAMES + 1,
			      .e_shstrndx = NAMES,
		      } };
	uint64_t row = row_find(package, id), offset = sizeof(headers);
	scoped_fd fd = row ? memfd_create("unspool-dwo", MFD_CLOEXEC) : -1;
	scoped_free struct bytes names = { 0 };

	if (fd < 0 || lseek(fd, (off_t)offset, SEEK_SET) < 0)
		return -1;
	bytes_append(&names, "", 1);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct span part = contribution(package, row, i);

		headers.sections[1 + i] = (Elf64_Shdr){ .sh_name = names.count,
							.sh_type = SHT_PROGBITS,
							.sh_offset = offset,
							.sh_size = part.size };
		bytes_append_string(&names, parts[i].name);
		offset += part.size;
		if (part.size && !write_all(fd, part.data, part.size))
			return -1;
	}
	headers.sections[NAMES] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = offset, .sh_size = names.count };
	if (!write_all(fd, names.items, names.count) || lseek(fd, 0, SEEK_SET) < 0 ||
	    !write_all(fd, &headers, sizeof(headers)))
		return -1;
	return take_fd(fd);
}
