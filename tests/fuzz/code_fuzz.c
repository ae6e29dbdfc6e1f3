/*
 * Fuzzes the decoders and the analysis of code, through whole walks. The parts are code and the
 * stack.
 */
#include "tests/fuzz/fuzz.h"

#define FUNCTION_SIZE 128

/* Pretends that every other piece of the code has a symbol. */
static bool function_find(struct module *module, uint64_t address, struct function_range *function)
{
	uint64_t start = address - address % FUNCTION_SIZE;

	*function = (struct function_range){ start | module->arch->mode_bits, start + FUNCTION_SIZE,
					     true };
	return address / FUNCTION_SIZE % 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;

	parts_init(&parts, data, size);
	parts.module.find_function = function_find;
	parts_walk(&parts);
	return 0;
}
