#include "daemon/binary/go_module.h"

/* Each search of a file's data or relocations goes no further than this. */
#define MAX_SEARCH_SIZE (256 << 20)
#define MAX_CANDIDATES 4

/* Words of runtime.moduledata (runtime/symtab.go), whose first points to the table. */
enum {
	NAMES_WORD = 1,
	TEXT_WORD = 22,
	FUNCTION_DATA_WORD_1_18 = 38,
	FUNCTION_DATA_WORD_1_20 = 40,
};

struct go_file {
	struct module *module;
	const struct elf_file *elf;
	/* Of 64-bit files: lld leaves zeros where their addends will go. */
	struct span relocations;
};

static bool relocation_read(const struct go_file *file, size_t index, Elf64_Rela *relocation)
{
	size_t offset = index * sizeof(*relocation);

	if (offset >= MAX_SEARCH_SIZE || offset + sizeof(*relocation) > file->relocations.size)
		return false;
	memcpy(relocation, file->relocations.data + offset, sizeof(*relocation));
	return true;
}

/* The link-time value of word @index of the structure at @start; 0 if there is none. */
static uint64_t field_read(const struct go_file *file, uint64_t start, size_t index)
{
	uint64_t address = start + index * file->elf->word_size;
	struct span segment = module_segment(file->module, address);
	struct cursor c = cursor_at(&segment, address - segment.address);
	uint64_t value = cursor_uint(&c, file->elf->word_size);
	Elf64_Rela relocation;

	for (size_t i = 0; !value && relocation_read(file, i, &relocation); i++) {
		if (relocation.r_offset == address)
			return relocation.r_addend;
	}
	return value;
}

/* The address of runtime.moduledata, which has no symbol in a stripped file; or 0. */
static uint64_t module_data_find(const struct go_file *file, uint64_t table, uint64_t names)
{
	size_t candidates = 0, searched = 0;
	Elf64_Rela relocation;

	for (size_t i = 0; candidates < MAX_CANDIDATES && relocation_read(file, i, &relocation);
	     i++) {
		if ((uint64_t)relocation.r_addend != table)
			continue;
		if (field_read(file, relocation.r_offset, NAMES_WORD) == names)
			return relocation.r_offset;
		candidates++;
	}
	array_for_each(segment, &file->elf->segments) {
		struct span data = elf_segment_bytes(file->elf, segment);
		size_t word_size = file->elf->word_size;
		struct cursor c = cursor_at(&data, -data.address % word_size);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (uint64_t last = 0; !c.failed && (searched += word_size) < MAX_SEARCH_SIZE;) {
			uint64_t word = cursor_uint(&c, word_size);

			if (last == table && word == names)
				return data.address + c.pos - 2 * word_size;
			last = word;
		}
	}
	return 0;
}

static bool table_load(const struct go_file *file, const struct span *bytes)
{
	struct go_table table;

	if (!go_table_init(&table, bytes))
		return false;

	uint64_t module_data = module_data_find(file, bytes->address, table.names.address);

	if (module_data) {
		uint64_t function_data = field_read(file, module_data,
						    table.since_1_20 ? FUNCTION_DATA_WORD_1_20
								     : FUNCTION_DATA_WORD_1_18);
		struct span segment = module_segment(file->module, function_data);

		table.function_data = span_from(&segment, function_data);
		/* Not the start of .text, where a system linker puts C code first. */
		table.text_start = field_read(file, module_data, TEXT_WORD);
	}
	if (table.text_start)
		file->module->go = table;
	return table.text_start;
}

/* @budget is the bytes and @candidates the headers that may still be looked at. */
static bool table_search(const struct go_file *file, struct span data, size_t *budget,
			 size_t *candidates)
{
	for (size_t offset = -data.address % 4; offset < data.size && *budget && *candidates;
	     offset += 4, *budget -= 4) {
		struct span bytes = span_from(&data, data.address + offset);

		if (!go_table_has_header(&bytes))
			continue;
		if (table_load(file, &bytes))
			return true;
		--*candidates;
	}
	return false;
}

void go_module_load(struct module *module, const struct elf_file *elf)
{
	struct go_file file = { module, elf, { 0 } };
	size_t budget = MAX_SEARCH_SIZE, candidates = MAX_CANDIDATES;
	struct span bytes =
		elf_section_bytes(elf, elf_file_section(elf, ".gopclntab")
					       ?: elf_file_section(elf, ".data.rel.ro.gopclntab"));

	if (elf->word_size == 8)
		file.relocations = elf_section_bytes(
			elf, elf_file_section(elf, ".rela.dyn") ?: elf_file_section(elf, ".rela"));
	if (table_load(&file, &bytes))
		return;
	/* In position-independent output, a system linker merges the table into this section. */
	if (elf_file_section(elf, ".go.buildinfo"))
		table_search(&file, elf_section_bytes(elf, elf_file_section(elf, ".data.rel.ro")),
			     &budget, &candidates);
	for (size_t i = 0; !elf->sections.count && i < module->segment_count; i++) {
		if (table_search(&file, module->segments[i], &budget, &candidates))
			return;
	}
}
