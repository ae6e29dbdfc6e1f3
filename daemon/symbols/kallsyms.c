#include "daemon/symbols/kallsyms.h"

#include <string.h>

#include "daemon/base/error.h"
#include "daemon/profile/kernel_mapping.h"

/* The kernel's limit on a name is 512 bytes. */
#define MAX_LINE_SIZE 1024
/*
 * The list has no sizes. An address this far past the last symbol is in code that the list omits.
 */
#define MAX_FUNCTION_SIZE (256 << 10)
#define NOT_CODE UINT32_MAX

struct kernel_symbol {
	uint64_t address;
	uint32_t name;
	uint32_t module; /* 1 + its id in `module_names`; 0 in the kernel proper */
};

static int symbol_compare(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	/*
	 * A lookup finds the last of several symbols at one address, so the first in the file sorts
	 * last.
	 */
	return COMPARE(a->address, b->address) ?: COMPARE(b->name, a->name);
}

/*
 * Adds a line of the form "ADDRESS TYPE NAME", perhaps followed by "[MODULE]". Returns the name, or
 * NULL for any other line.
 */
static const char *line_add(struct kallsyms *kallsyms, char *line)
{
	static const char blanks[] = " \t\r\n";
	char *rest;
	struct kernel_symbol symbol = { strtoull(line, &rest, 16), NOT_CODE, 0 };
	const char *type = strtok_r(rest, blanks, &rest), *name = strtok_r(NULL, blanks, &rest);
	const char *module = strtok_r(NULL, blanks, &rest);

	/* "$x" and "$d" mark code and data within a function. */
	if (!symbol.address || !name || type[1] || *name == '$')
		return NULL;
	if (strchr("tTwW", *type)) {
		scoped_free char *text =
			string_format("%s%s%s", name, module ? " " : "", module ?: "");

		symbol.name = intern_add_string(&kallsyms->names, text);
	}
	if (module)
		symbol.module = 1 + intern_add_string(&kallsyms->module_names, module);
	array_append(&kallsyms->symbols, symbol);
	return name;
}

/* The list has no sizes, so a module's last function is taken to have the largest size. */
static void modules_measure(struct kallsyms *kallsyms)
{
	while (kallsyms->modules.count < intern_count(&kallsyms->module_names))
		array_append(&kallsyms->modules, (struct kernel_text){ 0 });
	array_for_each(symbol, &kallsyms->symbols) {
		if (!symbol->module || symbol->name == NOT_CODE)
			continue;

		struct kernel_text *text = &kallsyms->modules.items[symbol->module - 1];

		text->start = text->start ?: symbol->address;
		text->size = symbol->address - text->start + MAX_FUNCTION_SIZE;
	}
}

int kallsyms_read(struct kallsyms *kallsyms, const char *path, const char *anchor, uint64_t address)
{
	scoped(file_drop) FILE *file = fopen(path, "re");
	char line[MAX_LINE_SIZE];
	uint64_t shift = 0, start = 0, end = 0;
	size_t kept = 0;

	if (!file)
		return error_set(
			errno,
			"cannot read the kernel's symbols in %s: %m; give a copy of the recorded machine's " KALLSYMS_PATH,
			path);
	while (fgets(line, sizeof(line), file) && *line) {
		const char *name = line_add(kallsyms, line);

		if (!name)
			continue;

		uint64_t place = kallsyms->symbols.items[kallsyms->symbols.count - 1].address;

		if (anchor && address && !strcmp(name, anchor))
			shift = address - place;
		/* These are the bounds that `record` finds too. _end needs CONFIG_KALLSYMS_ALL. */
		if (!strcmp(name, "_stext"))
			start = place;
		if (!strcmp(name, "_etext") || !strcmp(name, "_end"))
			end = place > end ? place : end;
	}
	if (!kallsyms->symbols.count)
		return error_set(ENODATA,
				 "%s shows no addresses of kernel symbols; " KALLSYMS_PATH
				 " has them only when root reads it",
				 path);

	/* A list from another boot says nothing of where the modules were. */
	array_for_each(symbol, &kallsyms->symbols) {
		symbol->address += shift;
		if (!shift || !symbol->module)
			kallsyms->symbols.items[kept++] = *symbol;
	}
	kallsyms->symbols.count = kept;
	array_sort(&kallsyms->symbols, symbol_compare);
	modules_measure(kallsyms);
	if (start && start < end) {
		kallsyms->text.start = start + shift;
		kallsyms->text.size = end - start;
	}
	return 0;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
	free(kallsyms->symbols.items);
	intern_deinit(&kallsyms->names);
	intern_deinit(&kallsyms->module_names);
	free(kallsyms->modules.items);
}

static const struct kernel_symbol *function_find(const struct kallsyms *kallsyms, uint64_t address)
{
	const struct kernel_symbol *symbols = kallsyms->symbols.items;
	size_t next = first_index_where(i, kallsyms->symbols.count, symbols[i].address > address);

	if (!next || symbols[next - 1].name == NOT_CODE ||
	    address - symbols[next - 1].address >= MAX_FUNCTION_SIZE)
		return NULL;
	return &symbols[next - 1];
}

const char *kallsyms_find(void *context, uint64_t address, struct kernel_text *text)
{
	const struct kallsyms *kallsyms = context;
	const struct kernel_symbol *symbol = function_find(kallsyms, address);

	if (!symbol || !symbol->module) {
		*text = kallsyms->text;
	} else if (!strcmp(intern_key(&kallsyms->module_names, symbol->module - 1),
			   BPF_MAPPING_PATH)) {
		/* All BPF programs list the same module, but each has an address of its own. */
		*text = (struct kernel_text){ .start = symbol->address, .size = MAX_FUNCTION_SIZE };
	} else {
		*text = kallsyms->modules.items[symbol->module - 1];
	}
	return symbol ? intern_key(&kallsyms->names, symbol->name) : NULL;
}
