/* Looks into a module's unwind tables directly, without the corrections that a walk applies. */
#pragma once

#include "unwind/module.h"
#include "unwind/tables/dwarf/entry.h"
#include "unwind/tables/dwarf/source.h"

/* Finds the FDE for @address in .eh_frame, or else in .debug_frame. */
static inline enum unwind_status module_find_fde(struct module *module, uint64_t address,
						 struct fde *fde)
{
	enum unwind_status failure = UNWIND_NO_INFO;

	for (size_t i = 0; i < module->source_count; i++) {
		struct table_entry entry;

		if (module->sources[i].source != &cfi_source)
			continue;

		enum unwind_status status =
			cfi_source.find_entry(module->sources[i].table, module, address, &entry);

		if (status == UNWIND_OK) {
			memcpy(fde, entry.parsed, sizeof(*fde));
			return status;
		}
		if (status != UNWIND_NO_INFO)
			failure = status;
	}
	return failure;
}
