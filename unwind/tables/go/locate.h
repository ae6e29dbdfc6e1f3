/* Finds Go's table of functions in an ELF file, and the addresses that the table is relative to. */
#pragma once

#include "unwind/module.h"
#include "unwind/tables/go/table.h"

/* Returns false if the module has no Go code. */
bool go_table_locate(const struct module *module, struct go_table *table);
