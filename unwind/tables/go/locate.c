#include "unwind/tables/go/locate.h"

#include <elf.h>

/* Each search of a file's data or relocations stops after this many bytes. */
#define MAX_SEARCH_SIZE (256 << 20)
#define MAX_CANDIDATES 4

/* Words of runtime.moduledata (runtime/symtab.go), whose first word points to the table. */
enum {
	NAMES_WORD = 1,
	TEXT_WORD = 22,
	FUNCTION_DATA_WORD_1_18 = 38,
	FUNCTION_DATA_WORD_1_20 = 40,
};

struct go_file {
	const struct module *module;
	size_t word_size;
	/* Only for 64-bit files, in which lld leaves zeros where the addends will be written. */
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

/* Returns the link-time value of word @index of the structure at @start, or 0. */
static uint64_t field_read(const struct go_file *file, uint64_t start, size_t index)
{
	uint64_t address = start + index * file->word_size;
	struct span bytes = module_bytes_from(file->module, address);
	struct cursor c = cursor_at(&bytes, 0);
	uint64_t value = cursor_uint(&c, file->word_size);
	Elf64_Rela relocation;

	for (size_t i = 0; !value && relocation_read(file, i, &relocation); i++) {
		if (relocation.r_offset == address)
			return relocation.r_addend;
	}
	return value;
}

/* Returns the address of runtime.moduledata, or 0. A stripped file has no symbol for it. */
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
	for (size_t i = 0; i < file->module->segment_count; i++) {
		struct span data = file->module->segments[i];
		size_t word_size = file->word_size;
		struct cursor c = cursor_at(&data, -data.address % word_size);

		if (!(file->module->writable_segments >> i & 1))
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

static struct span either_section(const struct module *module, const char *name,
				  const char *other_name)
{
	struct span bytes = module->find_section(module, name);

	return bytes.size ? bytes : module->find_section(module, other_name);
}

static bool table_load(const struct module *module, const struct span *bytes,
		       struct go_table *table)
{
	if (!go_table_init(table, bytes))
		return false;

	struct go_file file = { .module = module, .word_size = table->word_size };

	if (file.word_size == 8)
		file.relocations = either_section(module, ".rela.dyn", ".rela");

	uint64_t module_data = module_data_find(&file, bytes->address, table->names.address);

	if (module_data) {
		uint64_t function_data = field_read(&file, module_data,
						    table->since_1_20 ? FUNCTION_DATA_WORD_1_20
								      : FUNCTION_DATA_WORD_1_18);

		table->function_data = module_bytes_from(module, function_data);
		/* This is not the start of .text, where a system linker puts C code first. */
		table->text_start = field_read(&file, module_data, TEXT_WORD);
	}
	return table->text_start;
}

/* What is left of the limits on searching one file for the table's header. */
struct search_budget {
	size_t bytes, candidates;
};

static bool table_search(const struct module *module, struct span data,
			 struct search_budget *budget, struct go_table *table)
{
	for (size_t offset = -data.address % 4;
	     offset < data.size && budget->bytes && budget->candidates;
	     offset += 4, budget->bytes -= 4) {
		struct span bytes = span_from(&data, data.address + offset);

		if (!go_table_has_header(&bytes))
			continue;
		if (table_load(module, &bytes, table))
			return true;
		budget->candidates--;
	}
	return false;
}

bool go_table_locate(const struct module *module, struct go_table *table)
{
	struct search_budget budget = { MAX_SEARCH_SIZE, MAX_CANDIDATES };
	struct span bytes = either_section(module, ".gopclntab", ".data.rel.ro.gopclntab");

	if (table_load(module, &bytes, table))
		return true;
	/* In position-independent output, a system linker merges the table into .data.rel.ro. */
	if (module->find_section(module, ".go.buildinfo").size)
		return table_search(module, module->find_section(module, ".data.rel.ro"), &budget,
				    table);
	for (size_t i = 0; module->lacks_section_headers && i < module->segment_count; i++) {
		if (table_search(module, module->segments[i], &budget, table))
			return true;
	}
	return false;
}
