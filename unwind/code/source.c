#include "unwind/code/source.h"

#include "unwind/code/analysis.h"
#include "unwind/code/entry_code.h"
#include "unwind/row_finder.h"

static enum unwind_status row_find(void *table, struct row_finder *finder,
				   const struct code_location *location,
				   const struct table_entry *entry, struct row *row)
{
	const struct arch *arch = location->module->arch;

	(void)table;
	(void)entry;
	/* Entry code has no caller, whatever the instructions after it seem to say. */
	if (finder->policy.method == UNWIND_TABLES || location_is_entry_code(location))
		return UNWIND_NO_INFO;
	if (arch->row_at_call && !location->interrupted) {
		arch->row_at_call(location, row);
		return UNWIND_OK;
	}

	enum unwind_status status = analysis_find_row(&finder->analysis, location, NULL, row);

	/* An interrupted function needs no frame pointer: it may be a leaf, or in its prologue. */
	if (status != UNWIND_OK || location->interrupted)
		return status;
	if (finder->policy.method == UNWIND_FRAME_POINTERS)
		row->required_frame_pointers = SLOT_BIT(arch->fp);
	if (arch->apply_frame_pointer_policy)
		arch->apply_frame_pointer_policy(&finder->policy, location->pc, row);
	return UNWIND_OK;
}

static const struct row_source instructions_source = { .find_row = row_find };

int instructions_attach(struct module *module)
{
	return module_add_source(module, &instructions_source, NULL, 0);
}
