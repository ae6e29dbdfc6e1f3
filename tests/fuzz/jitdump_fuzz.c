/* A JIT's jitdump, which is parsed in two pieces, as if it had grown in between. */
#include "daemon/binary/jitdump/parser.h"
#include "tests/fuzz/fuzz.h"

#define MAX_LOOKUPS 256

static void load_check(const struct jit_load *load, uint64_t address, uint64_t time)
{
	struct row row;

	if (address < load->start || address >= load->end || load->time > time)
		abort();
	if (!load->function)
		return;

	const struct jit_line *line = jit_function_line(load->function, address - load->start);

	if (line && line->offset > address - load->start)
		abort();
	jit_function_row(load->function, address - load->start, &row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jit_timeline timeline = { 0 };
	struct jitdump_parser parser = { &timeline, .latest = UINT64_MAX - 1 };
	const struct span whole = { data, size, 0 };
	size_t lookups = 0;

	jitdump_parse(&parser, (struct span){ data, size / 2, 0 });
	jitdump_parse(&parser, span_from(&whole, parser.position));
	/* The words of the input include the addresses of its loads. */
	for (struct cursor c = cursor_at(&whole, 0); cursor_left(&c) >= 8 && lookups < MAX_LOOKUPS;
	     c.pos -= 7) {
		uint64_t address = cursor_uint(&c, 8) + size % 16;
		uint64_t time = lookups % 2 ? parser.last_time - size : UINT64_MAX;
		const struct jit_load *load = jit_timeline_find(&timeline, address, time);

		if (load) {
			load_check(load, address, time);
			lookups++;
		}
	}
	jitdump_parser_deinit(&parser);
	jit_timeline_deinit(&timeline);
	if (jit_timelines_bytes())
		abort();
	return 0;
}
