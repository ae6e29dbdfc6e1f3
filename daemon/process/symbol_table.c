#include "daemon/process/symbol_table.h"

struct symbol_table symbol_table_open(const struct elf_file *file, uint32_t type)
{
	const GElf_Shdr *section = elf_file_section_of_type(file, type);
	struct symbol_table table = { .file = file };

	if (!section || section->sh_link >= file->sections.count)
		return table;
	table.entries = elf_section_bytes(file, section);
	table.names = elf_section_bytes(file, &file->sections.items[section->sh_link]);
	if (type == SHT_DYNSYM)
		table.versions =
			elf_section_bytes(file, elf_file_section_of_type(file, SHT_GNU_versym));
	table.count =
		table.entries.size / (file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	if (table.count > MAX_SYMBOLS_PER_TABLE)
		table.count = 0;
	return table;
}

bool symbol_table_read(const struct symbol_table *table, size_t index, GElf_Sym *symbol)
{
	const struct elf_file *file = table->file;

	if (file->word_size == 8) {
		memcpy(symbol, table->entries.data + index * sizeof(*symbol), sizeof(*symbol));
	} else {
		Elf32_Sym narrow;

		memcpy(&narrow, table->entries.data + index * sizeof(narrow), sizeof(narrow));
		*symbol = (GElf_Sym){ narrow.st_name,  narrow.st_info,	narrow.st_other,
				      narrow.st_shndx, narrow.st_value, narrow.st_size };
	}

	unsigned int type = GELF_ST_TYPE(symbol->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    symbol->st_shndx >= file->sections.count ||
	    !(file->sections.items[symbol->st_shndx].sh_flags & SHF_EXECINSTR))
		return false;
	/* Arm's mapping symbols ($a, $t, $d, $x) mark kinds of content, not functions. */
	return type != STT_NOTYPE ||
	       (symbol->st_name < table->names.size && table->names.data[symbol->st_name] != '$');
}
