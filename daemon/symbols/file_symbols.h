/*
 * Finds the function at each of an ELF file's addresses, from every source but DWARF: the symbol
 * tables, the PLT's relocations, and what is known of the vDSO.
 */
#pragma once

#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/elf_symbols.h"

/* Fills in @matches. A name stays NULL where no symbol can be trusted. @addresses ascend. */
void file_symbols_find(struct dwarf_worker *worker, struct symbol_files *files,
		       const uint64_t *addresses, size_t count, struct symbol_match *matches);

/* The placeholder for the function around @address, which the caller frees: see placeholder.h. */
char *file_placeholder_name(const struct symbol_files *files, uint64_t address);
