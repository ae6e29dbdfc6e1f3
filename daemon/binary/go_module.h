/* Finds Go's table of functions in an ELF file, and the addresses that it is relative to. */
#pragma once

#include "daemon/binary/elf_file.h"
#include "unwind/module.h"

/* Sets module->go, if the file has Go code. The module's segments must be set. */
void go_module_load(struct module *module, const struct elf_file *elf);
