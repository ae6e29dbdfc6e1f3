#include "daemon/runtimes/hotspot/recognise.h"

#include <ctype.h>
#include <sys/param.h>

#include "daemon/binary/symbol_table.h"

/* As in "OpenJDK 64-Bit Server VM (17.0.15+6) for linux-amd64 JRE (17.0.15+6), built on ...". */
#define VERSION_MARK " JRE ("
#define MAX_SEARCHED_SIZE (16 << 20)

static bool symbol_find(const struct symbol_table *symbols, uint64_t *address, const char *prefix,
			const char *column, const char *suffix)
{
	char name[64];
	GElf_Sym symbol;

	snprintf(name, sizeof(name), "%s%s%s", prefix, column, suffix);
	if (!symbol_table_find(symbols, name, &symbol))
		return false;
	*address = symbol.st_value;
	return true;
}

static bool table_find(const struct symbol_table *symbols, const struct vm_table_names *names,
		       struct vm_table_symbols *table)
{
	bool found = symbol_find(symbols, &table->entries, names->entries, "", "") &&
		     symbol_find(symbols, &table->stride, names->prefix, "Array", "Stride");

	for (size_t i = 0; found && i < VM_COLUMN_COUNT && names->columns[i]; i++)
		found = symbol_find(symbols, &table->columns[i], names->prefix, names->columns[i],
				    "Offset");
	return found;
}

/* The process has the version too, but it must not speak for the other users of the file. */
static uint32_t version_of(const struct elf_file *file)
{
	struct span constants = elf_section_bytes(file, elf_file_section(file, ".rodata"));
	const uint8_t *mark =
		constants.size ? memmem(constants.data, MIN(constants.size, MAX_SEARCHED_SIZE),
					VERSION_MARK, strlen(VERSION_MARK))
			       : NULL;
	char text[8] = "";

	if (!mark)
		return 0;

	struct cursor c = cursor_at(&constants, mark - constants.data + strlen(VERSION_MARK));
	const uint8_t *start = cursor_take(&c, sizeof(text) - 1);

	if (start)
		memcpy(text, start, sizeof(text) - 1);
	/* Java 8 calls itself 1.8. */
	return isdigit(*text) ? strtoul(text + (strncmp(text, "1.", 2) ? 0 : 2), NULL, 10) : 0;
}

bool jvm_recognise(const struct image *image, struct jvm_build *build, const char **obstacle)
{
	const struct elf_file *file = image->elf;
	struct symbol_table symbols = symbol_table_open(file, SHT_DYNSYM);

	*build = (struct jvm_build){ .machine = file->header.e_machine };
	for (size_t i = 0; i < VM_TABLE_COUNT; i++) {
		if (!table_find(&symbols, &vm_table_names[i], &build->tables[i]))
			return false;
	}
	build->version = version_of(file);
	if (build->version != 11 && build->version != 17 && build->version != 21 &&
	    build->version != 25)
		*obstacle = "only versions 11, 17, 21 and 25 are supported";
	else if (file->word_size != 8 ||
		 (build->machine != EM_X86_64 && build->machine != EM_AARCH64))
		*obstacle = "only x86-64 and arm64 are supported";
	else
		*obstacle = NULL;
	return true;
}
