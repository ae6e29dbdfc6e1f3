/*
 * Fuzzes Go's table, through naming and whole walks. The parts are code, .gopclntab, function data
 * and the stack.
 */
#include "daemon/symbols/go_symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(parts_deinit) struct parts parts;

	parts_init(&parts, data, size);

	const struct span code = parts.module.segments[0], bytes = parts_next(&parts);
	struct go_table table;

	if (!go_table_init(&table, &bytes))
		return 0;
	table.function_data = parts_next(&parts);
	parts_add_source(&parts, &go_source, &table, sizeof(table));
	for (size_t at = 0; at < code.size; at += code.size / 16 + 1) {
		scoped(go_frames_deinit) struct go_frames frames = { 0 };

		go_frames_find(&table, code.address + at, true, &frames);
	}
	parts_walk(&parts);
	return 0;
}
