#include "daemon/binary/image_module.h"

#include "daemon/binary/go_module.h"
#include "daemon/binary/symbol_table.h"

static uint32_t last_module_id;

static struct image *image_of(struct module *module)
{
	return (struct image *)((char *)module - offsetof(struct image, module));
}

/* gcc gives the unlikely part of a function a symbol, but nothing calls it. */
static bool is_cold_part(const struct symbol_table *table, const GElf_Sym *symbol)
{
	scoped_free char *name = elf_string(&table->names, symbol->st_name, 1024);

	return !name || strstr(name, ".cold");
}

static void functions_add(struct image *image, const struct elf_file *file, uint32_t type)
{
	struct symbol_table table = symbol_table_open(file, type);
	GElf_Sym symbol;

	for (size_t i = 0; i < table.count; i++) {
		if (!symbol_table_read(&table, i, &symbol) ||
		    GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE ||
		    (GELF_ST_BIND(symbol.st_info) == STB_LOCAL && is_cold_part(&table, &symbol)))
			continue;
		array_append(&image->functions,
			     (struct function_range){ symbol.st_value,
						      symbol.st_value + symbol.st_size,
						      symbol.st_size });
	}
}

static int function_compare(const void *left, const void *right)
{
	const struct function_range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static bool function_find(struct module *module, uint64_t address, struct function_range *function)
{
	struct image *image = image_of(module);

	pthread_mutex_lock(&module->lock);
	if (!take_replacing(image->functions_indexed, true)) {
		functions_add(image, image->elf, SHT_SYMTAB);
		if (!image->functions.count && image->debug)
			functions_add(image, image->debug, SHT_SYMTAB);
		if (!image->functions.count)
			functions_add(image, image->elf, SHT_DYNSYM);
		array_sort(&image->functions, function_compare);
	}
	pthread_mutex_unlock(&module->lock);

	const struct function_range *functions = image->functions.items;
	size_t low = 0, high = image->functions.count;

	address |= module->arch->mode_bits;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*function = functions[low - 1];
	if (!function->has_size)
		function->end = low < image->functions.count ? functions[low].start : UINT64_MAX;
	return address < function->end;
}

static struct span debug_frame_load(struct module *module)
{
	struct image *image = image_of(module);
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

static struct span section_named(const struct elf_file *elf, const char *name)
{
	return elf_section_bytes(elf, elf_file_section(elf, name));
}

void image_module_init(struct image *image)
{
	struct module *module = &image->module;
	const struct elf_file *elf = image->elf;

	*module = (struct module){
		.arch = arch_for_elf(elf->header.e_machine, elf->word_size),
		.id = ++last_module_id,
		.entry = elf->header.e_entry,
		.text_base = section_address(elf, ".text"),
		.data_base = section_address(elf, ".got.plt") ?: section_address(elf, ".got"),
		.load_debug_frame = debug_frame_load,
		.find_function = function_find,
	};
	array_for_each(segment, &elf->segments) {
		if (segment->p_type == PT_LOAD && module->segment_count < MODULE_MAX_SEGMENTS)
			module->segments[module->segment_count++] = elf_segment_bytes(elf, segment);
	}

	/* The loader's view comes first: a program runs as well with its section headers wrong. */
	module->eh_frame.header =
		elf_segment_bytes(elf, elf_file_segment_of_type(elf, PT_GNU_EH_FRAME));
	if (!module->eh_frame.header.size)
		module->eh_frame.frames = section_named(elf, ".eh_frame");
	if (elf->header.e_machine == EM_ARM)
		module->arm_exidx =
			elf_segment_bytes(elf, elf_file_segment_of_type(elf, PT_ARM_EXIDX));
	go_module_load(module, elf);
}

struct image *image_from_code(const char *name, const struct arch *arch, const void *bytes,
			      size_t size)
{
	struct image *image = image_new(IMAGE_FILE, name);

	image->bare_code = memcpy(new_array(uint8_t, size), bytes, size);
	image->module = (struct module){
		.arch = arch,
		.id = ++last_module_id,
		.segments = { { image->bare_code, size, 0 } },
		.segment_count = 1,
	};
	return image;
}
