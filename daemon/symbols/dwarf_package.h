/*
 * A .dwp file: many .dwo files in one (DWARF 5, 7.3.5). Debian 12's libdw cannot read one, so we
 * take out a unit's .dwo for it. Runs in the reader.
 */
#pragma once

#include <stdint.h>

/* Takes @fd, which may be -1. NULL if it is no package. */
struct dwarf_package *dwarf_package_open(int fd);
void dwarf_package_close(struct dwarf_package *package);

/* A descriptor of a .dwo file with the unit of that id; -1 if there is none. */
int dwarf_package_extract(struct dwarf_package *package, uint64_t id);
