#include "daemon/runtimes/python/greenlet.h"

#include "daemon/binary/symbol_table.h"

/* The extension has about 500 symbols. */
#define MAX_SYMBOLS 16384

enum root {
	ROOT_FIRST_FRAME,
	ROOT_SWITCH,
	ROOT_SWITCH_CORE, /* its frame is overwritten while it runs; stripping removes its name */
	ROOT_COUNT
};

/* These are of greenlet 2 and 3. Their parameters, which would follow, differ between versions. */
static const char *const name_starts[ROOT_COUNT] = {
	[ROOT_FIRST_FRAME] = "_ZN8greenlet12UserGreenlet15inner_bootstrapE",
	[ROOT_SWITCH] = "_ZN8greenlet8Greenlet13g_switchstackE",
	[ROOT_SWITCH_CORE] = "slp_switch",
};

_Static_assert(ROOT_COUNT <= MODULE_MAX_ROOTS, "a module must have room for the roots");

static bool name_starts_with(const struct symbol_table *symbols, const GElf_Sym *symbol,
			     const char *start)
{
	struct cursor c = cursor_at(&symbols->names, symbol->st_name);
	const uint8_t *name = cursor_take(&c, strlen(start));

	return name && memcmp(name, start, strlen(start)) == 0;
}

/* Of the symbols with one name, the largest is the function, and any other is its cold part. */
static void roots_find(const struct symbol_table *symbols, struct function_range *roots)
{
	GElf_Sym symbol;

	for (size_t i = 0; i < symbols->count && i < MAX_SYMBOLS; i++) {
		if (!symbol_table_read(symbols, i, &symbol))
			continue;
		for (size_t root = 0; root < ROOT_COUNT; root++) {
			if (symbol.st_size > roots[root].end - roots[root].start &&
			    name_starts_with(symbols, &symbol, name_starts[root]))
				roots[root] = (struct function_range){
					symbol.st_value, symbol.st_value + symbol.st_size, true
				};
		}
	}
}

void greenlet_roots_find(struct image *image)
{
	struct symbol_table symbols = symbol_table_open(image->elf, SHT_DYNSYM);
	GElf_Sym unused;

	if (!symbol_table_find(&symbols, "PyInit__greenlet", &unused))
		return;
	if (elf_file_has_symbol_table(image->elf))
		symbols = symbol_table_open(image->elf, SHT_SYMTAB);
	roots_find(&symbols, image->module.roots);
}

bool greenlet_is_switching(const struct image *image, uint64_t address)
{
	const struct function_range *first = &image->module.roots[ROOT_FIRST_FRAME];

	return first->has_size && !function_range_holds(first, address);
}
