#include "unwind/tables/ehabi/source.h"

#include <elf.h>

#include "unwind/code/analysis.h"
#include "unwind/code/entry_code.h"
#include "unwind/row_finder.h"
#include "unwind/tables/ehabi/program.h"

static enum unwind_status entry_find(void *index, struct module *module, uint64_t address,
				     struct table_entry *entry)
{
	struct ehabi_entry found;
	enum unwind_status status = ehabi_find(index, module, address, &found);

	if (status == UNWIND_OK)
		*entry = (struct table_entry){ .start = found.start, .end = found.end };
	return status;
}

/* Finds the row that holds wherever the function at @location makes a call. */
static enum unwind_status row_at_calls_find(const struct span *index,
					    const struct code_location *location, struct row *row)
{
	struct ehabi_entry entry;
	enum unwind_status status =
		ehabi_find(index, location->module, location_address(location), &entry);

	if (status == UNWIND_OK)
		status = ehabi_row(&entry, row);
	/* A function that calls must save its return address, so this entry is a neighbour's. */
	if (status == UNWIND_OK && !location->interrupted &&
	    row->rules[row->return_slot].kind == RULE_SAME)
		return UNWIND_NO_INFO;
	return status;
}

static enum unwind_status row_find(void *index, struct row_finder *finder,
				   const struct code_location *location,
				   const struct table_entry *entry, struct row *row)
{
	(void)entry;
	if (location_is_entry_code(location))
		return UNWIND_NO_INFO;

	struct row at_calls;
	enum unwind_status status = row_at_calls_find(index, location, &at_calls);

	/* Linkers mark all code that was compiled without tables as "cannot unwind". */
	if (status == UNWIND_NO_INFO || status == UNWIND_CANNOT_UNWIND)
		return status;
	/* The table does not describe prologues and epilogues, so the instructions come first. */
	if (location->interrupted &&
	    analysis_find_row(&finder->analysis, location, NULL, row) == UNWIND_OK)
		return UNWIND_OK;
	if (status != UNWIND_OK)
		return status;
	if (location->interrupted && !row_has_no_frame(location->module->arch, &at_calls) &&
	    !analysis_frame_is_complete(&finder->analysis, location, at_calls.cfa.slot))
		return UNWIND_NO_INFO;
	*row = at_calls;
	return UNWIND_OK;
}

const struct row_source ehabi_source = {
	.is_ignored_for_frame_pointers = true,
	.find_entry = entry_find,
	.find_row = row_find,
};

int ehabi_attach(struct module *module)
{
	/* Other architectures use the same segment type for other purposes. */
	if (module->arch != &arch_arm)
		return 0;

	struct span index = module->find_segment(module, PT_ARM_EXIDX);

	return index.size ? module_add_source(module, &ehabi_source, &index, sizeof(index)) : 0;
}
