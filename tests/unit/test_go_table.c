/* Go's table of functions, in both layouts: whole, cut short and corrupt. */
#include "daemon/symbols/go_symbols.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

#define TEXT 0x400000
#define SIZE 0x20
#define HEADER_SIZE 72

static const char names[] = "main.outer\0main.inlined", files[] = "a.go";

/* Offsets of the tables in `values`. The second half of the function is an inlined call. */
enum {
	FRAME_SIZES = 1,
	FILES = 6,
	LINES = 9,
	INLINE_INDEXES = 14
};
static const uint8_t values[] = {
	0, 2, 4, 48, 28, 0, 2, 32, 0, 22, 16, 20, 16, 0, 0, 16, 2, 16, 0
};

struct sample {
	byte_list table, function_data;
};

static void sample_drop(struct sample *sample)
{
	free(sample->table.items);
	free(sample->function_data.items);
}

static void numbers_add(byte_list *list, size_t width, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		bytes_add_number(list, numbers[i], width);
}

#define NUMBERS_ADD(list, width, ...)                                                              \
	numbers_add(list, width, (const uint64_t[]){ __VA_ARGS__ },                                \
		    ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

/* One function. @call_offset is where its inlined call says that it was made. */
static struct sample sample_make(bool since_1_20, uint32_t call_offset)
{
	const size_t units_at = HEADER_SIZE + sizeof(names), files_at = units_at + 4,
		     values_at = files_at + sizeof(files);
	const uint64_t inlined_name = strlen(names) + 1;
	struct sample sample = { 0 };
	byte_list *table = &sample.table;

	bytes_add(table, BYTES(0xf0 + since_1_20, 0xff, 0xff, 0xff, 0, 0, 1, 8));
	NUMBERS_ADD(table, 8, 1, 1, TEXT, HEADER_SIZE, units_at, files_at, values_at,
		    values_at + sizeof(values));
	bytes_add(table, (struct span){ (const uint8_t *)names, sizeof(names), 0 });
	bytes_add_number(table, 0, 4);
	bytes_add(table, (struct span){ (const uint8_t *)files, sizeof(files), 0 });
	bytes_add(table, (struct span){ values, sizeof(values), 0 });
	NUMBERS_ADD(table, 4, 0, 16, SIZE, 0); /* the index */
	NUMBERS_ADD(table, 4, 0, 0, 0, 0, FRAME_SIZES, FILES, LINES, 3, 0);
	if (since_1_20)
		bytes_add_number(table, 9, 4);
	bytes_add(table, BYTES(0, GO_FUNCTION_TOP_FRAME, 0, 4));
	NUMBERS_ADD(table, 4, 0, 0, INLINE_INDEXES, UINT32_MAX, UINT32_MAX, UINT32_MAX, 0);
	if (since_1_20)
		NUMBERS_ADD(&sample.function_data, 4, 0, inlined_name, call_offset, 19);
	else
		NUMBERS_ADD(&sample.function_data, 4, 0, 0, 0, inlined_name, call_offset);
	return sample;
}

/* The frame size and the frames at @address, from a copy that the sanitizer guards. */
static char *describe(const struct sample *sample, uint64_t address)
{
	size_t size = sample->table.count;
	scoped_free uint8_t *copy = memcpy(new_array(uint8_t, size), sample->table.items, size);
	scoped(go_frames_deinit) struct go_frames frames = { 0 };
	struct go_function function;
	struct go_table table;
	int32_t frame_size;

	if (!go_table_init(&table, &(struct span){ copy, size, 0x500000 }) ||
	    !go_table_find(&table, address, &function) ||
	    !go_function_value(&table, &function, function.frame_sizes, address, &frame_size))
		return string_format("none");
	table.function_data =
		(struct span){ sample->function_data.items, sample->function_data.count, 0 };
	go_frames_find(&table, address, true, &frames);
	assert_in_range(frames.count, 0, GO_MAX_INLINE_DEPTH + 1);

	char *text = string_format("%d%s", frame_size,
				   go_function_is(&table, &function, "main.outer") ? "" : "?");

	array_for_each(frame, &frames) {
		scoped_free char *so_far = text;

		text = string_format("%s %s@%s:%u", so_far, frame->name, frame->file ?: "",
				     frame->line);
	}
	return text;
}

static void both_layouts_are_read(UNUSED_STATE)
{
	const struct {
		uint64_t address;
		const char *text;
	} cases[] = {
		{ TEXT - 1, "none" },
		{ TEXT, "0 main.outer@a.go:10" },
		{ TEXT + 4, "24 main.outer@a.go:10" },
		{ TEXT + SIZE - 1, "24 main.inlined@a.go:20 main.outer@a.go:10" },
		{ TEXT + SIZE, "none" },
	};

	for (int since_1_20 = 0; since_1_20 < 2; since_1_20++) {
		scoped(sample_drop) struct sample sample = sample_make(since_1_20, 8);

		for_each_case(c, cases)
		{
			scoped_free char *text = describe(&sample, c->address);

			check_text(cases, c, text, c->text);
		}
	}
}

static void inlined_call_that_leads_nowhere_leaves_the_name(UNUSED_STATE)
{
	const uint32_t call_offsets[] = { SIZE - 1 /* inlined into itself */, SIZE, UINT32_MAX };

	for_each_case(offset, call_offsets)
	{
		scoped(sample_drop) struct sample sample = sample_make(true, *offset);
		scoped_free char *text = describe(&sample, TEXT + SIZE - 1);

		check_text(call_offsets, offset, text, "24 main.outer@:0");
	}
}

static void table_that_is_cut_short_has_no_function(UNUSED_STATE)
{
	scoped(sample_drop) struct sample sample = sample_make(true, 8);

	while (sample.table.count--) {
		scoped_free char *text = describe(&sample, TEXT);

		assert_string_equal(text, "none");
	}
}

static void corrupt_table_is_read_within_bounds(UNUSED_STATE)
{
	static const uint8_t extremes[] = { 0, 1, 0x7f, 0x80, 0xff };
	size_t found = 0, rounds = 20000;
	uint64_t seed = 1;

	for (size_t round = 0; round < rounds; round++) {
		scoped(sample_drop) struct sample sample = sample_make(round & 1, 8);

		for (uint64_t count = 1 + random_below(&seed, 4); count--;) {
			byte_list *part =
				random_below(&seed, 8) ? &sample.table : &sample.function_data;

			part->items[random_below(&seed, part->count)] =
				round & 2 ? random_next(&seed)
					  : extremes[random_below(&seed, sizeof(extremes))];
		}

		scoped_free char *text = describe(&sample, TEXT + random_below(&seed, SIZE));

		found += strcmp(text, "none") != 0;
	}
	/* Both outcomes are common, or the mutations would test little. */
	assert_in_range(found, rounds / 10, rounds * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_layouts_are_read),
		cmocka_unit_test(inlined_call_that_leads_nowhere_leaves_the_name),
		cmocka_unit_test(table_that_is_cut_short_has_no_function),
		cmocka_unit_test(corrupt_table_is_read_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
