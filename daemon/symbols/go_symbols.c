#include "daemon/symbols/go_symbols.h"

#include <limits.h>

#include "daemon/symbols/elf_symbols.h"

bool go_symbol_find(const struct go_table *table, uint64_t address, struct go_symbol *symbol)
{
	struct go_function function;
	int32_t inline_index, file, line;
	uint32_t file_name;
	char *name;

	if (!go_table_find(table, address, &function) ||
	    !(name = elf_string(&table->names, function.name, MAX_SYMBOL_LENGTH)))
		return false;
	*symbol = (struct go_symbol){ name, function.start, function.end - function.start,
				      .start_line = function.start_line };

	if (go_function_value(table, &function, function.inline_indexes, address, &inline_index) &&
	    inline_index >= 0)
		return true;
	if (go_function_value(table, &function, function.files, address, &file) &&
	    go_function_value(table, &function, function.lines, address, &line) &&
	    go_function_file(table, &function, file, &file_name)) {
		symbol->file = elf_string(&table->files, file_name, PATH_MAX);
		symbol->line = line;
	}
	return true;
}
