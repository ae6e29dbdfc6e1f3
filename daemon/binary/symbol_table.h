/* Reads the symbols that name code from an ELF symbol table, in place. */
#pragma once

#include "daemon/binary/elf_file.h"

/* A larger table is taken to be empty. */
#define MAX_SYMBOLS_PER_TABLE (1 << 24)

struct symbol_table {
	const struct elf_file *file;
	struct span entries, names, versions;
	size_t count;
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. The table is empty if the file has none of that type. */
struct symbol_table symbol_table_open(const struct elf_file *file, uint32_t type);

/* Returns false for a symbol that names no code. */
bool symbol_table_read(const struct symbol_table *table, size_t index, GElf_Sym *symbol);
