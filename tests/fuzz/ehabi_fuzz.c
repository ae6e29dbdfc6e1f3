/* Fuzzes EHABI through whole walks. The parts are code, .ARM.exidx, .ARM.extab and the stack. */
#include "tests/fuzz/fuzz.h"
#include "unwind/tables/ehabi/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;
	struct module *module = &parts.module;

	parts_init(&parts, data, size);
	module->arch = &arch_arm;

	const struct span index = parts_next(&parts);

	parts_add_source(&parts, &ehabi_source, &index, sizeof(index));
	module->segments[module->segment_count++] = parts_next(&parts);
	parts_walk(&parts);
	return 0;
}
