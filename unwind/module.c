#include "unwind/module.h"

#include "unwind/tables/ehabi/table.h"

void module_deinit(struct module *module)
{
	cfi_table_deinit(&module->eh_frame);
	cfi_table_deinit(&module->debug_frame);
}

struct span module_segment(const struct module *module, uint64_t address)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		if (span_contains(&module->segments[i], address, 1))
			return module->segments[i];
	}
	return (struct span){ 0 };
}

static enum unwind_status table_search(struct module *module, struct cfi_table *table,
				       uint64_t address, struct fde *fde)
{
	pthread_mutex_lock(&module->lock);
	if (table == &module->debug_frame && module->load_debug_frame) {
		table->frames = module->load_debug_frame(module);
		table->is_debug_frame = true;
		module->load_debug_frame = NULL;
	}
	cfi_table_prepare(table, module);
	pthread_mutex_unlock(&module->lock);
	return cfi_table_find(table, module, address, fde);
}

enum unwind_status module_find_fde(struct module *module, uint64_t address, struct fde *fde)
{
	enum unwind_status status = table_search(module, &module->eh_frame, address, fde);

	if (status == UNWIND_OK)
		return status;

	enum unwind_status second = table_search(module, &module->debug_frame, address, fde);

	return second == UNWIND_NO_INFO ? status : second;
}

bool module_function_start(struct module *module, uint64_t address, uint64_t *start)
{
	struct fde fde;
	struct ehabi_entry entry;

	if (module_find_fde(module, address, &fde) == UNWIND_OK)
		*start = fde.start;
	else if (ehabi_find(module, address, &entry) == UNWIND_OK)
		*start = entry.start;
	else
		return false;
	return true;
}
