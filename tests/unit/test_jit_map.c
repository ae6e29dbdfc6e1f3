#include "daemon/symbols/jit_map.h"
#include "tests/support/unit.h"

static struct span text_span(const char *text)
{
	return (struct span){ (const uint8_t *)text, strlen(text), 0 };
}

static void lines_are_read_as_people_write_them(UNUSED_STATE)
{
	static const struct {
		const char *text, *name; /* at 0x1a00 */
		size_t malformed;
	} cases[] = {
		{ "", "", 0 },
		{ "1a00 1 f\n", "f", 0 },
		{ "1a00 1 f", "f", 0 },
		{ "0x1A00 0X10 void f(int, long)\r\n\r\n", "void f(int, long)", 0 },
		{ "\xef\xbb\xbf"
		  "1a00 1 f\n",
		  "f", 0 },
		{ "\n  00000000000000001a00\t1   f \n\n", "f", 0 },
		{ "1000 a00 before\n1a01 1 after\n1a00 0 empty\n", "", 0 },
		{ "1a00 1 old\n1000 1000 new\n", "new", 0 },
		{ "1a00 1 f\n1a00 1\n1a00\n1a00 1g g\n-1 2 g\n0x 2 g\n", "f", 5 },
		{ "10000000000001a00 1 wide\n1a00 ffffffffffffffff wraps\n", "", 2 },
	};

	for_each_case(item, cases)
	{
		struct symbol_match match = { 0 };

		check_number(cases, item,
			     jit_map_match(text_span(item->text), SIZE_MAX, &(uint64_t){ 0x1a00 },
					   1, &match),
			     item->malformed);
		check_text(cases, item, match.name ?: "", item->name);
		free(match.name);
	}
}

static void lines_that_came_during_the_profile_must_agree(UNUSED_STATE)
{
	static const struct {
		const char *before, *during, *name; /* at 0x10 */
	} cases[] = {
		{ "", "10 1 f\n", "f" },
		{ "", "10 1 f\n10 8 f\n0 20 f\n", "f" },
		{ "", "10 1 f\n10 1 g\n", AMBIGUOUS_NAME },
		{ "", "10 1 f\n0 20 g\n10 1 f\n", AMBIGUOUS_NAME },
		{ "", "10 1 f\n10 1 ff\n", AMBIGUOUS_NAME },
		{ "", "10 8 f\n11 8 g\n", "f" },
		{ "10 1 f\n", "10 1 g\n", AMBIGUOUS_NAME },
		{ "10 1 f\n10 1 g\n", "20 1 h\n", "g" },
		{ "10 1 f\n10 1 g\n", "10 1 g\n", "g" },
	};

	for_each_case(item, cases)
	{
		scoped_free char *text = string_format("%s%s", item->before, item->during);
		struct symbol_match match = { 0 };

		jit_map_match(text_span(text), strlen(item->before), &(uint64_t){ 0x10 }, 1,
			      &match);
		check_text(cases, item, match.name, item->name);
		free(match.name);
	}
}

static void last_old_line_that_covers_an_address_wins(UNUSED_STATE)
{
	enum {
		COUNT = 200,
		SPACING = 3
	};

	for (uint64_t seed = 0; seed < 100; seed++) {
		uint64_t random = seed, addresses[COUNT];
		struct symbol_match matches[COUNT] = { 0 };
		long expected[COUNT] = { 0 };
		char text[2048] = "";

		for (size_t i = 0; i < COUNT; i++)
			addresses[i] = i * SPACING;
		for (int line = 1; line <= 40; line++) {
			unsigned int start = random_below(&random, COUNT * SPACING),
				     size = random_below(&random, 80);

			snprintf(text + strlen(text), sizeof(text) - strlen(text), "%x %x %d\n",
				 start, size, line);
			for (size_t i = 0; i < COUNT; i++)
				expected[i] = addresses[i] - start < size ? line : expected[i];
		}
		assert_int_equal(
			jit_map_match(text_span(text), SIZE_MAX, addresses, COUNT, matches), 0);
		for (size_t i = 0; i < COUNT; i++) {
			assert_int_equal(strtol(matches[i].name ?: "0", NULL, 10), expected[i]);
			free(matches[i].name);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_read_as_people_write_them),
		cmocka_unit_test(lines_that_came_during_the_profile_must_agree),
		cmocka_unit_test(last_old_line_that_covers_an_address_wins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
