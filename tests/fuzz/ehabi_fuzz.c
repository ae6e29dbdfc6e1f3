/* EHABI, and whole walks. Parts: code, .ARM.exidx, .ARM.extab, stack. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;
	struct module *module = &parts.module;

	parts_init(&parts, data, size);
	module->arch = &arch_arm;
	module->arm_exidx = parts_next(&parts);
	module->segments[module->segment_count++] = parts_next(&parts);
	parts_walk(&parts);
	return 0;
}
