/* A JIT's perf-PID.map. */
#include "daemon/symbols/jit_map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint64_t addresses[] = { 0, 1, 0x1000, 0x1010, 0x1a00, 0x7f0000001000, UINT64_MAX };
	struct symbol_match matches[ARRAY_SIZE(addresses)] = { 0 };

	jit_map_match((struct span){ data, size, 0 }, size / 2, addresses, ARRAY_SIZE(addresses),
		      matches);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		free(matches[i].name);
	return 0;
}
