/* The function at each of a file's addresses, from every source but DWARF. */
#pragma once

#include "daemon/symbols/dwarf_worker.h"
#include "daemon/symbols/elf_symbols.h"

/* Fills in @matches; a name stays NULL where no symbol is to be believed. @addresses ascend. */
void file_symbols_find(struct dwarf_worker *reader, struct image *image, const uint64_t *addresses,
		       size_t count, struct symbol_match *matches);

/*
 * "FILE+0xOFFSET" of the start of the function around @address, as far as the unwind tables tell.
 */
char *file_offset_name(struct image *image, uint64_t address);

uint64_t file_offset(const struct image *image, uint64_t address);
