#include "daemon/base/parse_time.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"
#include "daemon/base/parse.h"
#include "daemon/base/text.h"

#define DIGITS "0123456789"
#define MAX_SECONDS (INT64_MAX / SECOND)
/*
 * From 18:00 to 09:00 is a night, but from 03:15 to 03:10 is a mistake. This is the longest range
 * that may reach into the next day only because one of its ends was given without a day.
 */
#define MAX_OVERNIGHT (20 * HOUR)

struct time_point {
	uint64_t time;
	/* Seconds since 1970 have both a day and a time. A duration before now has neither. */
	bool has_day, has_time;
	/* The remaining fields are set only for a day or a time of day. */
	struct tm fields;
	uint64_t fraction;
	bool has_zone;
};

/* If @format matches at `*text`, updates @fields and advances `*text` past the match. */
static bool part_take(const char **text, const char *format, struct tm *fields)
{
	struct tm changed = *fields;
	const char *rest = strptime(*text, format, &changed);

	if (rest) {
		*text = rest;
		*fields = changed;
	}
	return rest;
}

static bool word_take(const char **text, const char *word)
{
	bool found = !strncasecmp(*text, word, strlen(word));

	*text += found ? strlen(word) : 0;
	return found;
}

/* Without this check, mktime() would take February 30 for a day in March. */
static bool day_exists(struct tm fields)
{
	int month = fields.tm_mon;

	fields.tm_hour = 12;
	timegm(&fields);
	return fields.tm_mon == month;
}

static uint64_t fraction_take(const char **text)
{
	uint64_t fraction = 0;

	if (word_take(text, ".") || word_take(text, ",")) {
		for (uint64_t digit = SECOND / 10; isdigit((unsigned char)**text); digit /= 10)
			fraction += digit * (*(*text)++ - '0');
	}
	return fraction;
}

static bool epoch_parse(const char *text, uint64_t *time)
{
	bool is_marked = word_take(&text, "@");
	size_t digits = strspn(text, DIGITS);
	uint64_t number = strtoull(text, NULL, 10);

	text += digits;
	/* Milliseconds, as JavaScript and Grafana give them, have 13 digits from 2001 to 2286. */
	if (digits == 13 && !*text && number / 1000 < MAX_SECONDS) {
		*time = number * MILLISECOND;
		return true;
	}
	*time = number * SECOND + fraction_take(&text);
	return digits && !*text && number < MAX_SECONDS && (is_marked || number >= 100000000);
}

/* Returns the duration in "2h", "-2h", "now-2h", "2h ago" or "an hour ago". The caller frees it. */
static char *age_extract(const char *text)
{
	if (word_take(&text, "now") && text[strspn(text, WHITE_SPACE)] != '-')
		return allocated(strdup(""));
	text += strspn(text, WHITE_SPACE);
	word_take(&text, "-");

	bool is_one = word_take(&text, "a ") || word_take(&text, "an ");
	size_t length = strlen(text);

	if (length > 4 && !strcasecmp(text + length - 4, " ago"))
		length -= 4;
	return string_format("%s%.*s", is_one ? "1" : "", (int)length, text);
}

/* An age must have a unit, since "12" could also mean noon. */
static bool age_parse(const char *text, uint64_t now, uint64_t *time)
{
	scoped_free char *duration = age_extract(text);
	uint64_t age;

	if (!duration[strspn(duration, WHITE_SPACE DIGITS ".")] || !parse_duration(duration, &age))
		return false;
	*time = now - MIN(age, now);
	return true;
}

static bool day_take(const char **text, struct tm *fields)
{
	if (word_take(text, "yesterday")) {
		fields->tm_mday--;
		return true;
	}
	if (word_take(text, "today"))
		return true;

	/*
	 * The year must come first, because 01/02/2026 is in January in some countries and in
	 * February in others.
	 */
	size_t digits = strspn(*text, DIGITS);
	const char *format = digits == 8 ? "%Y%m%d" : (*text)[digits] == '/' ? "%Y/%m/%d" : "%F";
	const char *rest = *text;

	if (!part_take(&rest, format, fields) || !day_exists(*fields))
		return false;
	*text = rest;
	return true;
}

static bool time_take(const char **text, struct tm *fields)
{
	static const char *const formats[] = { " %I:%M:%S %p", " %I:%M %p", " %I %p",
					       " %T",	       " %R",	    NULL };

	for (const char *const *format = formats; *format; format++) {
		if (part_take(text, *format, fields))
			return true;
	}
	return false;
}

/* Reads a time in ISO 8601's basic format, as in "T031200" or "T0312". */
static bool basic_time_take(const char **text, struct tm *fields)
{
	size_t digits = strspn(*text, DIGITS);

	return (digits == 4 || digits == 6) &&
	       part_take(text, digits == 4 ? "%H%M" : "%H%M%S", fields);
}

/* In the name of a stored profile, a suffix such as "-60000ms.pb.gz" follows the time. */
static bool is_store_suffix(const char *text)
{
	if (!word_take(&text, "-") || !isdigit((unsigned char)*text))
		return false;
	text += strspn(text, DIGITS);
	return !strcmp(text, "ms") || !strcmp(text, "ms.pb.gz");
}

static int64_t point_seconds(const struct time_point *point)
{
	struct tm fields = point->fields;

	fields.tm_isdst = -1;
	return point->has_zone ? timegm(&fields) - point->fields.tm_gmtoff : mktime(&fields);
}

static bool point_update(struct time_point *point)
{
	int64_t seconds = point_seconds(point);

	point->time = MAX(seconds, 0) * SECOND + point->fraction;
	return seconds >= 0 && seconds < (int64_t)MAX_SECONDS;
}

/* Moves a time of day to the last day on which it is not after @limit. */
static bool point_move_before(struct time_point *point, uint64_t limit)
{
	time_t seconds = (time_t)(limit / SECOND);
	struct tm day;

	gmtime_r(&seconds, &day);
	point->fields.tm_year = day.tm_year;
	point->fields.tm_mon = day.tm_mon;
	/* In the time's own zone, it may already be the day after the one in UTC. */
	point->fields.tm_mday = day.tm_mday + 1;
	while (point_seconds(point) > seconds)
		point->fields.tm_mday--;
	return point_update(point);
}

/* Moves a time of day to the first day on which it is after @limit. */
static void point_move_after(struct time_point *point, uint64_t limit)
{
	point_move_before(point, limit);
	if (point->time <= limit) {
		point->fields.tm_mday++;
		point_update(point);
	}
}

static bool calendar_parse(const char *text, uint64_t now, struct time_point *point)
{
	time_t present = (time_t)(now / SECOND);
	struct tm *fields = &point->fields;

	localtime_r(&present, fields);
	fields->tm_hour = fields->tm_min = fields->tm_sec = 0;
	point->has_day = day_take(&text, fields);
	point->has_time =
		(point->has_day && word_take(&text, "T") && basic_time_take(&text, fields)) ||
		time_take(&text, fields);
	if (point->has_time)
		point->fraction = fraction_take(&text);
	text += strspn(text, " ");

	bool is_utc = word_take(&text, "UTC") || word_take(&text, "GMT") || word_take(&text, "Z");

	if (is_utc)
		fields->tm_gmtoff = 0;
	point->has_zone = is_utc || part_take(&text, "%z", fields);
	if (*text && !(is_utc && is_store_suffix(text)))
		return false;
	return point->has_day ? point_update(point)
			      : point->has_time && point_move_before(point, now);
}

static bool point_parse(const char *typed, uint64_t now, struct time_point *point)
{
	scoped_free char *copy = allocated(strdup(typed));
	const char *text = text_trim(copy);

	*point = (struct time_point){ .time = now };
	if (!strcasecmp(text, "now"))
		return true;
	if (epoch_parse(text, &point->time)) {
		point->has_day = point->has_time = true;
		return true;
	}
	return age_parse(text, now, &point->time) ||
	       calendar_parse(strstr(text, "ms.pb.gz") ? basename(text) : text, now, point);
}

bool parse_time(const char *text, uint64_t now, uint64_t *time)
{
	struct time_point point;

	if (!point_parse(text, now, &point))
		return false;
	*time = point.time;
	return true;
}

static int point_refuse(const char *prefix, const char *name, const char *text)
{
	scoped_free char *duration = age_extract(text);

	return error_set(
		EINVAL, "%s%s cannot be \"%.60s\"; give %s", prefix, name, text,
		duration_wanted(duration,
				"a time such as \"2026-03-14 03:12\", 03:12, yesterday or 2h"));
}

static bool lacks_day(const struct time_point *point)
{
	return point->has_time && !point->has_day;
}

/* Gives a day to whichever end of a range lacks one. Tells whether the ends are then in order. */
static bool ends_align(struct time_point *since, struct time_point *until, uint64_t now)
{
	if (lacks_day(until) && (since->has_day || since->has_time || until->time <= since->time))
		point_move_after(until, since->time);
	else if (lacks_day(since) && (until->has_day || until->has_time))
		point_move_before(since, MIN(until->time, now));
	else
		return since->time < until->time;
	if (since->time >= until->time)
		return false;
	/* From a bare day to 00:00 means that whole day, so the ends cannot have been swapped. */
	if (since->has_day && !since->has_time)
		return true;

	struct time_point midnight = *until;

	midnight.fields.tm_hour = midnight.fields.tm_min = midnight.fields.tm_sec = 0;

	bool crosses_midnight = point_seconds(&midnight) > (int64_t)(since->time / SECOND);

	return !crosses_midnight || until->time - since->time <= MAX_OVERNIGHT;
}

int parse_time_range(const struct time_range_text *text, uint64_t now, uint64_t *since,
		     uint64_t *until)
{
	struct time_point start = { .time = *since }, end = { .time = *until };

	if (text->since && !point_parse(text->since, now, &start))
		return point_refuse(text->prefix, "since", text->since);
	if (text->until && !point_parse(text->until, now, &end))
		return point_refuse(text->prefix, "until", text->until);
	if (text->since && text->until && !ends_align(&start, &end, now))
		return error_set(EINVAL, "%ssince is not before %suntil; swap them%s", text->prefix,
				 text->prefix,
				 lacks_day(&start) || lacks_day(&end) ? ", or give the day of each"
								      : "");
	*since = start.time;
	*until = end.time;
	return 0;
}
