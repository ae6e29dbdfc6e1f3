#include "tests/support/unit.h"

#define NINE(byte) byte, byte, byte, byte, byte, byte, byte, byte, byte

static void leb128_values(UNUSED_STATE)
{
	/* The first thirteen are from DWARF 5, tables 7.7 and 7.8. */
	const struct {
		struct span bytes;
		bool is_signed;
		uint64_t value;
	} cases[] = {
		{ BYTES(2), false, 2 },
		{ BYTES(0x7f), false, 127 },
		{ BYTES(0x80, 1), false, 128 },
		{ BYTES(0x81, 1), false, 129 },
		{ BYTES(0xb9, 100), false, 12857 },
		{ BYTES(2), true, 2 },
		{ BYTES(0x7e), true, -2 },
		{ BYTES(0xff, 0), true, 127 },
		{ BYTES(0x81, 0x7f), true, -127 },
		{ BYTES(0x80, 1), true, 128 },
		{ BYTES(0x80, 0x7f), true, -128 },
		{ BYTES(0x81, 1), true, 129 },
		{ BYTES(0xff, 0x7e), true, -129 },
		{ BYTES(NINE(0xff), 1), false, UINT64_MAX },
		{ BYTES(NINE(0xff), 0), true, INT64_MAX },
		{ BYTES(NINE(0x80), 0x7f), true, INT64_MIN },
		{ BYTES(0x85, NINE(0x80), 0x80, 0x80, 0x80, 0x80, 0x80, 0), false, 5 },
		{ BYTES(0xfe, NINE(0xff), 0x7f), true, -2 },
	};

	for_each_case(c, cases)
	{
		struct cursor cursor = cursor_at(&c->bytes, 0);

		check_number(cases, c, cursor_leb128(&cursor, c->is_signed), c->value);
		check_number(cases, c, cursor.pos, c->bytes.size);
		check_number(cases, c, cursor.failed, false);
	}
}

static void leb128_unfinished_or_endless(UNUSED_STATE)
{
	const struct span cases[] = { { 0 }, BYTES(0x81), BYTES(NINE(0x81), NINE(0x81), 0) };

	for_each_case(c, cases)
	{
		struct cursor cursor = cursor_at(c, 0);

		check_number(cases, c, cursor_sleb(&cursor), 0);
		check_number(cases, c, cursor.failed, true);
	}
}

static void fixed_widths(UNUSED_STATE)
{
	const struct span bytes = BYTES(1, 2, 0x83, 4, 5, 6, 7, 0x88, 9);
	const struct {
		size_t width;
		uint64_t as_unsigned, as_signed;
	} cases[] = {
		{ 1, 1, 1 },
		{ 2, 0x201, 0x201 },
		{ 3, 0x830201, 0xffffffffff830201 },
		{ 8, 0x8807060504830201, 0x8807060504830201 },
	};

	for_each_case(c, cases)
	{
		struct cursor a = cursor_at(&bytes, 0), b = a;

		check_number(cases, c, cursor_uint(&a, c->width), c->as_unsigned);
		check_number(cases, c, cursor_sint(&b, c->width), c->as_signed);
	}

	struct cursor too_wide = cursor_at(&bytes, 0);

	assert_int_equal(cursor_uint(&too_wide, 9), 0);
	assert_true(too_wide.failed);
}

static void failure_persists(UNUSED_STATE)
{
	const struct span bytes = BYTES(1, 2, 3, 4);
	struct cursor c = cursor_at(&bytes, 1);

	assert_int_equal(cursor_uint(&c, 4), 0);
	assert_int_equal(cursor_uint(&c, 1), 0);
	assert_int_equal(cursor_left(&c), 0);
	assert_null(cursor_take(&c, 0));

	c = cursor_at(&bytes, 1);
	assert_null(cursor_take(&c, UINT64_MAX));
	assert_false(cursor_at(&bytes, 4).failed);
	assert_true(cursor_at(&bytes, 5).failed);
}

static void limits_only_shrink(UNUSED_STATE)
{
	const struct span bytes = BYTES(1, 2, 3, 4);
	struct cursor c = cursor_at(&bytes, 1);

	cursor_limit(&c, 2);

	struct cursor widened = c;

	cursor_limit(&widened, 3);
	assert_true(widened.failed);
	assert_int_equal(cursor_uint(&c, 2), 0x302);
	assert_null(cursor_take(&c, 1));
}

static void span_edges(UNUSED_STATE)
{
	const struct span span = { BYTES(1, 2, 3, 4).data, 4, 100 };
	const struct {
		uint64_t address, size;
		bool contained;
		size_t rest;
	} cases[] = {
		{ 100, 4, true, 4 },	       { 103, 1, true, 1 }, { 104, 0, true, 0 },
		{ 103, 2, false, 1 },	       { 99, 2, false, 0 }, { 101, UINT64_MAX, false, 3 },
		{ UINT64_MAX, 102, false, 0 },
	};

	for_each_case(c, cases)
	{
		check_number(cases, c, span_contains(&span, c->address, c->size), c->contained);
		check_number(cases, c, span_from(&span, c->address).size, c->rest);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leb128_values),
		cmocka_unit_test(leb128_unfinished_or_endless),
		cmocka_unit_test(fixed_widths),
		cmocka_unit_test(failure_persists),
		cmocka_unit_test(limits_only_shrink),
		cmocka_unit_test(span_edges),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
