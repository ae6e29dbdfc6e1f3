/*
 * Fuzzes CFI and its expressions, through whole walks. The parts are code, .eh_frame,
 * .eh_frame_hdr, .debug_frame and the stack.
 */
#include "tests/fuzz/fuzz.h"
#include "unwind/tables/dwarf/source.h"
#include "unwind/tables/dwarf/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;
	struct module *module = &parts.module;
	struct cfi_table eh_frame = { 0 }, debug_frame = { .section.is_debug_frame = true };

	parts_init(&parts, data, size);
	eh_frame.section.bytes = module->segments[module->segment_count++] = parts_next(&parts);
	eh_frame.header = parts_next(&parts);
	debug_frame.section.bytes = parts_next(&parts);
	parts_add_source(&parts, &cfi_source, &eh_frame, sizeof(eh_frame));
	parts_add_source(&parts, &cfi_source, &debug_frame, sizeof(debug_frame));
	parts_walk(&parts);
	return 0;
}
