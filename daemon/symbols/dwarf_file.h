/*
 * Opens DWARF for libdw. This runs in the DWARF worker, so the files that the DWARF refers to,
 * which are dwz's and those of split DWARF, come as descriptors from the parent.
 */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/base/dlopen.h"
#include "daemon/binary/elf_file.h"

#define DW(function) LAZY("libdw.so.1", dwarf_##function)

struct dwarf_file {
	struct elf_file *file;
	Elf *elf;
	Dwarf *dwarf;
	struct span lines, line_strings, strings; /* .debug_line, .debug_line_str and .debug_str */
	struct dwarf_file *shared;		  /* the file that dwz moved common DWARF to */
	struct dwarf_package *package;
	bool package_sought;
};

/* Takes @fd. Returns NULL if the file has no DWARF. */
struct dwarf_file *dwarf_file_open(int fd);
void dwarf_file_close(struct dwarf_file *file);

/* Finds the unit that @skeleton stands for. libdw checks that their ids match. */
bool dwarf_file_split_unit(struct dwarf_file *file, Dwarf_Die *skeleton, Dwarf_Die *unit);

/*
 * These return an attribute of @die or of the entry that it is an instance of, and NULL or 0 if
 * there is none.
 */
const char *die_string(Dwarf_Die *die, unsigned int name);
uint64_t die_number(Dwarf_Die *die, unsigned int name);
const char *die_linkage_name(Dwarf_Die *die);
