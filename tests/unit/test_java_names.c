/* The names and line tables that javac does not write, or that the live tests do not reach. */
#include "daemon/runtimes/hotspot/line_table.h"
#include "daemon/runtimes/hotspot/names.h"
#include "daemon/runtimes/hotspot/stream.h"
#include "tests/support/unit.h"

#define REFUSED "(refused)"

static void modified_utf8_is_decoded(UNUSED_STATE)
{
	static const struct {
		const char *bytes;
		bool is_cut;
		const char *text;
	} cases[] = {
		{ "größe函数", false, "größe函数" },
		{ "\xed\xa0\x81\xed\xb0\x80", false, "𐐀" },
		{ "\xed\xa0\x81!", false, "\xed\xa0\x81!" },
		{ "\xc0\x80", false, "\xc0\x80" },
		{ "𐐀", false, REFUSED },
		{ "\x80", false, REFUSED },
		{ "\xc3!", true, REFUSED },
		{ "a\xe5\x87", false, REFUSED },
		{ "a\xe5\x87", true, "a..." },
	};

	for_each_case(item, cases)
	{
		struct span bytes = { (const uint8_t *)item->bytes, strlen(item->bytes), 0 };
		scoped_free char *text = java_text_decode(bytes, item->is_cut);

		check_text(cases, item, text ?: REFUSED, item->text);
	}
	assert_null(java_text_decode(BYTES('a', 0, 'b'), false));
}

static void names_are_checked_and_the_same_in_each_run(UNUSED_STATE)
{
	static const struct {
		const char *class_name, *method, *name;
	} cases[] = {
		{ "shop/Cart$Item", "<init>", "shop.Cart$Item.<init>" },
		{ "Cart$$Lambda$14", "run", "Cart$$Lambda.run" },
		{ "Cart$$Lambda$14+0x00007f3c01000a08", "run", "Cart$$Lambda.run" },
		{ "Cart$$Lambda+0x800000001", "run", "Cart$$Lambda.run" },
		{ "Cart$14", "lambda$add$0", "Cart$14.lambda$add$0" },
		{ "Cart+0xygen", "a test in Kotlin", "Cart+0xygen.a test in Kotlin" },
		{ "shop/Cut...", "cut...", "shop.Cut....cut..." },
		{ "[I", "clone", REFUSED },
		{ "Cart.java", "run", REFUSED },
		{ "Cart", "(Lshop/Cart;)V", REFUSED },
		{ "Cart", "<other>", REFUSED },
		{ "Cart", "", REFUSED },
	};

	for_each_case(item, cases)
	{
		scoped_free char *name = java_function_name(item->class_name, item->method);

		check_text(cases, item, name ?: REFUSED, item->name);
	}
}

static void a_source_file_is_in_its_packages_folder(UNUSED_STATE)
{
	static const struct {
		const char *class_name, *file, *path;
	} cases[] = {
		{ "shop/Cart$Item", "Cart.java", "shop/Cart.java" },
		{ "Cart", "Cart.java", "Cart.java" },
		{ "shop/Cart", "/src/cart.rb", "/src/cart.rb" },
		{ "shop/Cart", "", "" },
	};

	for_each_case(item, cases)
	{
		scoped_free char *path = java_source_path(item->class_name, item->file);

		check_text(cases, item, path, item->path);
	}
}

/* OpenJDK's unsigned5.hpp gives the largest numbers of one, two and three bytes. */
static void numbers_of_each_length(UNUSED_STATE)
{
	const struct {
		uint64_t version;
		struct span bytes;
		uint64_t value;
	} cases[] = {
		{ 21, BYTES(191), 0xbe },
		{ 21, BYTES(255, 255, 191), 0xc207e },
		{ 17, BYTES(191), 191 },
		{ 17, BYTES(192, 0), 192 },
		{ 17, BYTES(255, 252, 252, 252, 252), UINT32_MAX },
	};

	for_each_case(item, cases)
	{
		struct cursor c = cursor_at(&item->bytes, 0);

		check_number(cases, item, java_stream_uint(&c, item->version), item->value);
		check_number(cases, item, c.failed || cursor_left(&c), false);
	}
}

static void a_bytecode_with_several_lines(UNUSED_STATE)
{
	static struct java_line lines[JAVA_MAX_LINES];
	/* The entries are (2, 5), (2, 7), (6, 8), and then back to (2, 6). */
	size_t count =
		java_lines_decode(17, BYTES(2 << 3 | 5, 2, 4 << 3 | 1, 0xff, 7, 3, 0), 9, lines);
	static const uint32_t expected[] = { 0, 0, 5, 6, 6, 6, 8, 8 };

	for_each_case(line, expected)
		check_number(expected, line, java_line_at(lines, count, line - expected), *line);
}

static void an_invalid_table_gives_no_line(UNUSED_STATE)
{
	static struct java_line lines[JAVA_MAX_LINES];

	assert_int_equal(java_lines_decode(17, BYTES(5, 8 << 3 | 1, 0), 9, lines), 2);
	assert_int_equal(java_lines_decode(17, BYTES(5, 8 << 3 | 1), 9, lines), 0);
	assert_int_equal(java_lines_decode(17, BYTES(5, 9 << 3 | 1, 0), 9, lines), 0);
	assert_int_equal(java_lines_decode(17, BYTES(5, 0xff, 2, 11, 0), 9, lines), 0);
	assert_int_equal(java_lines_decode(21, BYTES(5, 0xff, 0, 3, 0), 9, lines), 0);
}

static void the_end_of_a_very_long_table_gives_no_line(UNUSED_STATE)
{
	static struct java_line lines[JAVA_MAX_LINES];
	static uint8_t table[2 * JAVA_MAX_LINES];

	memset(table, 1 << 3 | 1, sizeof(table) - 1);

	size_t count =
		java_lines_decode(25, (struct span){ table, sizeof(table), 0 }, 60000, lines);

	assert_int_equal(java_line_at(lines, count, JAVA_MAX_LINES - 1), JAVA_MAX_LINES - 1);
	assert_int_equal(java_line_at(lines, count, JAVA_MAX_LINES + 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(modified_utf8_is_decoded),
		cmocka_unit_test(names_are_checked_and_the_same_in_each_run),
		cmocka_unit_test(a_source_file_is_in_its_packages_folder),
		cmocka_unit_test(numbers_of_each_length),
		cmocka_unit_test(a_bytecode_with_several_lines),
		cmocka_unit_test(an_invalid_table_gives_no_line),
		cmocka_unit_test(the_end_of_a_very_long_table_gives_no_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
