/* CFI and its expressions, and whole walks. Parts: code, .eh_frame, its header, .debug_frame,
 * stack. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;
	struct module *module = &parts.module;

	parts_init(&parts, data, size);
	module->eh_frame.frames = module->segments[module->segment_count++] = parts_next(&parts);
	module->eh_frame.header = parts_next(&parts);
	module->debug_frame =
		(struct cfi_table){ .frames = parts_next(&parts), .is_debug_frame = true };
	parts_walk(&parts);
	return 0;
}
