/* Tests daemon/base: arrays, interning, the parsers of numbers, and the escaping of text. */
#include "daemon/base/clock.h"
#include "daemon/base/intern.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"
#include "tests/support/unit.h"

#define REFUSED 0xbad

struct parse_case {
	const char *text;
	uint64_t value;
};

static void arrays_append_from_themselves_and_iterate_as_const(UNUSED_STATE)
{
	scoped_free ARRAY(int) numbers = { 0 };
	const typeof(numbers) *view = &numbers;
	int sum = 0;

	array_for_each(number, view)
		fail();
	array_append(&numbers, 0);
	while (numbers.count <= 100)
		array_append(&numbers, numbers.items[numbers.count - 1] + 1);
	array_for_each(number, view)
		sum += *number;
	assert_int_equal(sum, 5050);
}

static void intern_gives_dense_stable_ids(UNUSED_STATE)
{
	scoped(intern_deinit) struct intern table = { 0 };

	for (int round = 0; round < 2; round++) {
		for (uint32_t id = 0; id < 20000; id++) {
			/* Consecutive keys differ only in how many zeros they end with. */
			uint32_t key[5] = { id / 16 };
			size_t size = 4 + id % 16;

			assert_int_equal(intern_add(&table, key, size), id);
			assert_int_equal(intern_size(&table, id), size);
			assert_memory_equal(intern_key(&table, id), key, size);
			assert_int_equal((uintptr_t)intern_key(&table, id) % 8, 0);
		}
	}
	assert_int_equal(intern_count(&table), 20000);
}

/* An empty array has no items, so an empty stack's key is NULL. */
static void intern_takes_the_empty_key(UNUSED_STATE)
{
	scoped(intern_deinit) struct intern table = { 0 };

	assert_int_equal(intern_add(&table, NULL, 0), 0);
	assert_int_equal(intern_add(&table, "", 1), 1);
	assert_int_equal(intern_add(&table, "", 0), 0);
	assert_int_equal(intern_add(&table, NULL, 0), 0);
}

static void numbers(UNUSED_STATE)
{
	const struct parse_case cases[] = {
		{ "1", 1 },	     { "1000", 1000 },
		{ " 010\r\n", 10 },  { "0", REFUSED },
		{ "1001", REFUSED }, { "", REFUSED },
		{ " ", REFUSED },    { "-1", REFUSED },
		{ "+1", REFUSED },   { "1 2", REFUSED },
		{ "0x10", REFUSED }, { "1.0", REFUSED },
		{ "1k", REFUSED },   { "18446744073709551617", REFUSED },
	};

	for_each_case(c, cases)
	{
		uint64_t value = REFUSED;

		check_number(cases, c, parse_number(c->text, 1, 1000, &value), c->value != REFUSED);
		check_number(cases, c, value, c->value);
	}
}

static void sizes(UNUSED_STATE)
{
	const struct parse_case cases[] = {
		{ "0", 0 },
		{ "5B", 5 },
		{ "2k", 2048 },
		{ "2 KiB ", 2048 },
		{ "3mb", 3 << 20 },
		{ "8G", UINT64_C(8) << 30 },
		{ "K", REFUSED },
		{ "1T", UINT64_C(1) << 40 },
		{ "1P", REFUSED },
		{ "1k b", REFUSED },
		{ "512Mi", 512 << 20 },
		{ "1.5G", 3 << 29 },
		{ ".5 kB", 512 },
		{ "1.5", REFUSED },
		{ "1,5G", REFUSED },
		{ "1G512M", REFUSED },
		{ "1.5M", 3 << 19 },
		{ "17179869184G", REFUSED },
		{ "18446744073709551615", UINT64_MAX },
		{ "18446744073709551616", REFUSED },
	};

	for_each_case(c, cases)
	{
		uint64_t value = REFUSED;

		check_number(cases, c, parse_size(c->text, 0, UINT64_MAX, &value),
			     c->value != REFUSED);
		check_number(cases, c, value, c->value);
	}
}

static void durations(UNUSED_STATE)
{
	const struct parse_case cases[] = {
		{ "0", 0 },
		{ "2", 2 * SECOND },
		{ ".3", 300 * MILLISECOND },
		{ "1.5ms", 1500000 },
		{ " 2 S\n", 2 * SECOND },
		{ "1.5m", 90 * SECOND },
		{ "1h", 3600 * SECOND },
		{ "36500d", SECOND * 86400 * 36500 },
		{ "36501d", REFUSED },
		{ "", REFUSED },
		{ ".", REFUSED },
		{ "s", REFUSED },
		{ "-1", REFUSED },
		{ "1e3", REFUSED },
		{ "0x1", REFUSED },
		{ "inf", REFUSED },
		{ "nan", REFUSED },
		{ "1.2.3", REFUSED },
		{ "1,5", REFUSED },
		{ "1m30s", 90 * SECOND },
		{ "1h30m", 5400 * SECOND },
		{ "1H30M", 5400 * SECOND },
		{ "1M30S", 90 * SECOND },
		{ "1 hour, 30 minutes", 5400 * SECOND },
		{ "10min", 600 * SECOND },
		{ "7 days", 7 * DAY },
		{ "2w", 14 * DAY },
		{ "1mo", 30 * DAY },
		{ "1y", 365 * DAY },
		{ "250us", 250000 },
		{ "1M", REFUSED },
		{ "1y6M", REFUSED },
		{ "1h30", REFUSED },
		{ "1 30s", REFUSED },
		{ "30m1h", REFUSED },
		{ "1h1h", REFUSED },
		{ "1h,", REFUSED },
		{ "1,5h", REFUSED },
		{ "100y1s", REFUSED },
	};

	for_each_case(c, cases)
	{
		uint64_t value = REFUSED;

		check_number(cases, c, parse_duration(c->text, &value), c->value != REFUSED);
		check_number(cases, c, value, c->value);
	}
}

static void retention_needs_a_clear_unit(UNUSED_STATE)
{
	const struct {
		const char *text;
		uint64_t value;
		const char *advice;
	} cases[] = {
		{ "30d", 30 * DAY, "" },
		{ "90min", 5400 * SECOND, "" },
		{ "1h30m", 5400 * SECOND, "" },
		{ "6 months", 180 * DAY, "" },
		{ "30", REFUSED, "seconds or days" },
		{ "1M", REFUSED, "for months" },
		{ "6m", REFUSED, "for months" },
		{ "long", REFUSED, "such as 7d" },
	};

	for_each_case(c, cases)
	{
		uint64_t value = REFUSED;
		const char *wanted = "";

		check_number(cases, c, parse_retention(c->text, &value, &wanted),
			     c->value != REFUSED);
		check_number(cases, c, value, c->value);
		assert_non_null(strstr(wanted, c->advice));
	}
}

static void text_is_escaped(UNUSED_STATE)
{
	const struct {
		/* NULL means the same as the previous field. */
		const char *text, *valid, *printable;
	} cases[] = {
		{ "", NULL, NULL },
		{ "a b\xc2\xa0\xe2\x82\xac\xf0\x9f\x90\x9b\xf4\x8f\xbf\xbf", NULL, NULL },
		{ "\xed\x9f\xbf\xee\x80\x80", NULL, NULL }, /* each side of the surrogates */
		{ "\n\x1b[2J\x7f", NULL, "\\x0a\\x1b[2J\\x7f" },
		{ "\xc2\x9b", NULL, "\\xc2\\x9b" }, /* CSI in one character */
		/* NOLINTBEGIN(misc-misleading-bidirectional) */
		{ "a\xe2\x80\xaez", NULL, "a\\xe2\\x80\\xaez" }, /* right-to-left override */
		{ "\xe2\x81\xa6\xd8\x9c", NULL, "\\xe2\\x81\\xa6\\xd8\\x9c" }, /* isolate, mark */
		/* NOLINTEND(misc-misleading-bidirectional) */
		{ "\xe2\x80\xa8", NULL, "\\xe2\\x80\\xa8" },	    /* line separator */
		{ "\xd7\x90\xe2\x80\x8d\xe2\x80\xaf", NULL, NULL }, /* alef, joiner, narrow space */
		{ "\x80\xff", "\\x80\\xff", NULL },
		{ "\xe2\x82", "\\xe2\\x82", NULL },
		{ "\xe2(\xc3\xa9", "\\xe2(\xc3\xa9", NULL },
		{ "\xc0\xaf\xe0\x9f\xbf", "\\xc0\\xaf\\xe0\\x9f\\xbf", NULL }, /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80", NULL },
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", NULL },
		{ "\xf8\x88\x80\x80\x80", "\\xf8\\x88\\x80\\x80\\x80", NULL },
	};

	for_each_case(c, cases)
	{
		scoped_free char *valid = text_valid_utf8(c->text);
		scoped_free char *printable = text_printable(c->text);

		check_text(cases, c, valid, c->valid ?: c->text);
		check_text(cases, c, printable, c->printable ?: valid);
	}
}

/* This program never calls setlocale(), so the widths do not come from a UTF-8 locale. */
static void shortened_text_fits_its_columns(UNUSED_STATE)
{
	const struct {
		const char *text;
		size_t width;
		const char *shortened;
	} cases[] = {
		{ "abcdefgh", 8, "abcdefgh" },
		{ "abcdefghi", 8, "ab...ghi" },
		{ "\u6f22\u5b57\u6f22\u5b57", 8, "\u6f22\u5b57\u6f22\u5b57" },
		{ "\u6f22\u5b57\u6f22\u5b57\u6f22", 8, "\u6f22...\u6f22" },
		{ "e\u0301e\u0301", 2, "e\u0301e\u0301" }, /* a combining accent takes no column */
		{ "a\xff", 5, "a\\xff" },
	};

	for_each_case(c, cases)
	{
		scoped_free char *shortened = text_shortened(c->text, c->width);

		check_text(cases, c, shortened, c->shortened);
	}
}

static void shell_words(UNUSED_STATE)
{
	const struct {
		const char *text, *word;
	} cases[] = {
		{ "out/a-1.pb.gz", "out/a-1.pb.gz" }, { "", "''" },
		{ "a b;$(c)*", "'a b;$(c)*'" },	      { "it's\\", "$'it\\'s\\\\'" },
		{ "a\nb\xff", "$'a\\x0ab\\xff'" },
	};

	for_each_case(c, cases)
	{
		scoped_free char *word = text_shell_word(c->text);

		check_text(cases, c, word, c->word);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arrays_append_from_themselves_and_iterate_as_const),
		cmocka_unit_test(intern_gives_dense_stable_ids),
		cmocka_unit_test(intern_takes_the_empty_key),
		cmocka_unit_test(numbers),
		cmocka_unit_test(sizes),
		cmocka_unit_test(durations),
		cmocka_unit_test(retention_needs_a_clear_unit),
		cmocka_unit_test(text_is_escaped),
		cmocka_unit_test(shortened_text_fits_its_columns),
		cmocka_unit_test(shell_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
