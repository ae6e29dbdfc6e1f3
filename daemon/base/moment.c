#include "daemon/base/moment.h"

#include <ctype.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/parse.h"

static bool seconds_parse(const char *text, uint64_t *moment)
{
	uint64_t seconds;

	if (!parse_number(text + (*text == '@'), *text == '@' ? 0 : 100000000, INT64_MAX / SECOND,
			  &seconds))
		return false;
	*moment = seconds * SECOND;
	return true;
}

/* It must have a unit: "12" could as well be noon. */
static bool age_parse(const char *text, uint64_t now, uint64_t *moment)
{
	const char *ago = strcasestr(text, " ago");
	scoped_free char *copy = allocated(strndup(text, ago && !ago[4] ? ago - text : 64));
	uint64_t age;

	if (!*copy || !isalpha((unsigned char)copy[strlen(copy) - 1]) ||
	    !parse_duration(copy + (*copy == '-'), &age))
		return false;
	*moment = age < now ? now - age : 0;
	return true;
}

/* Steps over what @format matches, if it does. */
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

/* mktime() would take February 30 for a day in March. */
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

	if (word_take(text, ".")) {
		for (uint64_t digit = SECOND / 10; isdigit((unsigned char)**text); digit /= 10)
			fraction += digit * (*(*text)++ - '0');
	}
	return fraction;
}

static time_t fields_convert(struct tm fields, bool has_zone)
{
	long offset = fields.tm_gmtoff;

	fields.tm_isdst = -1;
	return has_zone ? timegm(&fields) - offset : mktime(&fields);
}

static bool calendar_parse(const char *text, uint64_t now, uint64_t *moment)
{
	time_t present = (time_t)(now / SECOND);
	struct tm fields;

	localtime_r(&present, &fields);
	fields.tm_hour = fields.tm_min = fields.tm_sec = 0;

	bool yesterday = word_take(&text, "yesterday");
	bool has_day = yesterday || word_take(&text, "today") || part_take(&text, "%F", &fields);

	if (!day_exists(fields))
		return false;
	fields.tm_mday -= yesterday;
	if (has_day)
		word_take(&text, "T");

	bool has_time = part_take(&text, " %T", &fields) || part_take(&text, " %R", &fields);
	uint64_t fraction = fraction_take(&text);

	text += strspn(text, " ");

	bool is_utc = word_take(&text, "UTC") || word_take(&text, "Z");
	bool has_zone = is_utc || part_take(&text, "%z", &fields);

	if (*text || !(has_day || has_time))
		return false;
	if (is_utc)
		fields.tm_gmtoff = 0;
	/* In another zone it may be tomorrow already. */
	fields.tm_mday += !has_day;
	while (!has_day && fields_convert(fields, has_zone) > present)
		fields.tm_mday--;

	time_t seconds = fields_convert(fields, has_zone);

	if (seconds < 0 || seconds >= (time_t)(INT64_MAX / SECOND))
		return false;
	*moment = seconds * SECOND + fraction;
	return true;
}

bool moment_parse(const char *text, uint64_t now, uint64_t *moment)
{
	if (!strcasecmp(text, "now")) {
		*moment = now;
		return true;
	}
	return seconds_parse(text, moment) || age_parse(text, now, moment) ||
	       calendar_parse(text, now, moment);
}
