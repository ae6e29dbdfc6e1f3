/* An ELF file that a test trusts, as a module. Any failure ends the program with status 2. */
#pragma once

#include <libelf.h>

#include "unwind/module.h"

struct elf_file {
	struct module module;
	char *path;
	Elf *elf;
	void *bytes;
};

struct elf_file *elf_file_open(const char *path);
/* Takes @bytes. */
struct elf_file *elf_file_from_memory(const char *name, void *bytes, size_t size);
void elf_file_free(struct elf_file *file);
uint64_t elf_file_address(struct elf_file *file, uint64_t offset);
const char *elf_file_symbol(struct elf_file *file, uint64_t address);
