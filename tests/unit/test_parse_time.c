/* Tests the parser of times and ranges of time, with the forms that people type. */
#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/parse_time.h"
#include "tests/support/unit.h"

/* Central Europe, where summer time starts on 29 March 2026 at 02:00. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW "2026-03-14 03:12:00"

static uint64_t local_time(const char *text)
{
	struct tm fields = { .tm_isdst = -1 };

	assert_non_null(strptime(text, "%F %T", &fields));
	return mktime(&fields) * SECOND;
}

static void points_in_time(UNUSED_STATE)
{
	const struct {
		const char *text, *local; /* NULL if it is refused */
		uint64_t milliseconds;
	} cases[] = {
		{ " now\n", NOW, 0 },
		{ "1 hour ago", "2026-03-14 02:12:00", 0 },
		{ "an hour ago", "2026-03-14 02:12:00", 0 },
		{ "1h30m", "2026-03-14 01:42:00", 0 },
		{ "-10min", "2026-03-14 03:02:00", 0 },
		{ "now-2w", "2026-02-28 03:12:00", 0 },
		{ "7 days", "2026-03-07 03:12:00", 0 },
		{ "03:12", NOW, 0 },
		{ "3:13", "2026-03-13 03:13:00", 0 },
		{ "3pm", "2026-03-13 15:00:00", 0 },
		{ "12:30 AM", "2026-03-14 00:30:00", 0 },
		{ "23:00 -0500", "2026-03-13 05:00:00", 0 },
		{ "yesterday", "2026-03-13 00:00:00", 0 },
		{ "2026/03/01 10:00", "2026-03-01 10:00:00", 0 },
		{ "2026-03-01T10:00:00,25+02:00", "2026-03-01 09:00:00", 250 },
		{ "20260301", "2026-03-01 00:00:00", 0 },
		{ "20260301T1000", "2026-03-01 10:00:00", 0 },
		{ "20260301T100007Z", "2026-03-01 11:00:07", 0 },
		{ "20260301T100007.125Z", "2026-03-01 11:00:07", 125 },
		{ "20260301T100007.125Z-60000ms.pb.gz", "2026-03-01 11:00:07", 125 },
		{ "/var/lib/unspool/20260301T100007.125Z-60000ms.pb.gz", "2026-03-01 11:00:07",
		  125 },
		{ "1773454320", NOW, 0 },
		{ "@1773454320.5", NOW, 500 },
		{ "1773454320250", NOW, 250 },
		{ "", NULL, 0 },
		{ "12", NULL, 0 },
		{ "1M", NULL, 0 },
		{ "now 2h", NULL, 0 },
		{ "01/02/2026", NULL, 0 },
		{ "20260230", NULL, 0 },
		{ "2026-02-30", NULL, 0 },
		{ "2026-03-14.5", NULL, 0 },
		{ "13pm", NULL, 0 },
		{ "03:10 03:15", NULL, 0 },
		{ "20260301T100007.125Z-60000", NULL, 0 },
		{ "99999999999999999999", NULL, 0 },
	};

	for_each_case(c, cases)
	{
		uint64_t time = 0;

		check_number(cases, c, parse_time(c->text, local_time(NOW), &time), !!c->local);
		check_number(cases, c, time,
			     c->local ? local_time(c->local) + c->milliseconds * MILLISECOND : 0);
	}
}

static void an_end_without_a_day_takes_it_from_the_other(UNUSED_STATE)
{
	const struct {
		const char *now, *since, *until, *start, *end;
	} cases[] = {
		{ NOW, "03:10", "03:15", "2026-03-14 03:10:00", "2026-03-14 03:15:00" },
		{ NOW, "03:00", "03:05", "2026-03-14 03:00:00", "2026-03-14 03:05:00" },
		{ NOW, "03:20", "03:25", "2026-03-13 03:20:00", "2026-03-13 03:25:00" },
		{ NOW, "01:00", "23:00", "2026-03-14 01:00:00", "2026-03-14 23:00:00" },
		{ NOW, "23:50", "00:10", "2026-03-13 23:50:00", "2026-03-14 00:10:00" },
		{ NOW, "18:00", "09:00", "2026-03-13 18:00:00", "2026-03-14 09:00:00" },
		{ "2026-03-14 23:55:00", "23:50", "00:10", "2026-03-14 23:50:00",
		  "2026-03-15 00:10:00" },
		{ NOW, "1h", "03:15", "2026-03-14 02:12:00", "2026-03-14 03:15:00" },
		{ NOW, "today", "23:00", "2026-03-14 00:00:00", "2026-03-14 23:00:00" },
		{ NOW, "3d", "03:00", "2026-03-11 03:12:00", "2026-03-14 03:00:00" },
		{ NOW, "03:20", "now", "2026-03-13 03:20:00", NOW },
		{ NOW, "2026-03-01 03:10", "03:15", "2026-03-01 03:10:00", "2026-03-01 03:15:00" },
		{ NOW, "23:50", "2026-03-01 00:10", "2026-02-28 23:50:00", "2026-03-01 00:10:00" },
		{ NOW, "2026-03-01", "07:00", "2026-03-01 00:00:00", "2026-03-01 07:00:00" },
		{ NOW, "2026-03-01", "00:00", "2026-03-01 00:00:00", "2026-03-02 00:00:00" },
		{ NOW, "yesterday", "02:00", "2026-03-13 00:00:00", "2026-03-13 02:00:00" },
		{ NOW, "23:00", "2026-03-01", "2026-02-28 23:00:00", "2026-03-01 00:00:00" },
		{ NOW, "1772330400", "07:00", "2026-03-01 03:00:00", "2026-03-01 07:00:00" },
		{ NOW, "02:10Z", "03:15", "2026-03-14 03:10:00", "2026-03-14 03:15:00" },
		{ "2026-03-29 01:30:00", "23:00", "04:00", "2026-03-28 23:00:00",
		  "2026-03-29 04:00:00" },
	};

	for_each_case(c, cases)
	{
		struct time_range_text text = { c->since, c->until, "--" };
		uint64_t since = 0, until = 0;

		check_number(cases, c, parse_time_range(&text, local_time(c->now), &since, &until),
			     0);
		check_number(cases, c, since, local_time(c->start));
		check_number(cases, c, until, local_time(c->end));
	}
}

static void bad_ranges_say_why(UNUSED_STATE)
{
	const struct {
		const char *since, *until, *message;
	} cases[] = {
		{ "03:05", "03:00", "--since is not before --until; swap them, or give the day" },
		{ "03:05", "03:05", "is not before" },
		{ "1h", "02:00", "is not before" },
		{ "1h", "2h", "is not before" },
		{ "1M", NULL, "\"min\" for minutes or \"mo\" for months" },
		{ NULL, "teatime", "--until cannot be \"teatime\"; give a time such as" },
	};

	for_each_case(c, cases)
	{
		struct time_range_text text = { c->since, c->until, "--" };
		uint64_t since = 1, until = 2;

		assert_true(parse_time_range(&text, local_time(NOW), &since, &until) < 0);
		assert_non_null(strstr(error_message(-EINVAL), c->message));
		assert_true(since == 1 && until == 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(points_in_time),
		cmocka_unit_test(an_end_without_a_day_takes_it_from_the_other),
		cmocka_unit_test(bad_ranges_say_why),
	};

	setenv("TZ", ZONE, 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
