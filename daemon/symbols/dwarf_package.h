/*
 * Reads a .dwp file, which is many .dwo files in one (DWARF 5, section 7.3.5). This runs in the
 * DWARF worker.
 *
 * libdw reads such packages itself from elfutils 0.191 on. Debian 12 has 0.188, so this code
 * extracts the .dwo of one unit for it. Delete it, and its use in dwarf_file_split_unit(), once the
 * oldest supported libdw is 0.191. The worker's open() must then hand libdw the package.
 */
#pragma once

#include <stdint.h>

/* Takes @fd, which may be -1. Returns NULL if it is not an ELF file. */
struct dwarf_package *dwarf_package_open(int fd);
void dwarf_package_close(struct dwarf_package *package);

/* Returns a descriptor of a .dwo file that holds the unit with @id, or -1 if there is none. */
int dwarf_package_extract(struct dwarf_package *package, uint64_t id);
