#include "daemon/base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/text.h"

#define DIGITS "0123456789"

#define CENTURY (36500 * DAY)

#define MINUTES_OR_MONTHS                                                                          \
	"\"min\" for minutes or \"mo\" for months, since this unit could be either"

struct unit {
	const char *names; /* separated by spaces */
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ "b byte bytes", 1 },
	{ "k kb ki kib", UINT64_C(1) << 10 },
	{ "m mb mi mib", UINT64_C(1) << 20 },
	{ "g gb gi gib", UINT64_C(1) << 30 },
	{ "t tb ti tib", UINT64_C(1) << 40 },
	{ 0 },
};

static const struct unit time_units[] = {
	{ "ns nsec", 1 },
	{ "us usec \u00b5s \u03bcs", 1000 },
	{ "ms msec msecs millisecond milliseconds", MILLISECOND },
	{ "s sec secs second seconds", SECOND },
	{ "m min mins minute minutes", MINUTE },
	{ "h hr hrs hour hours", HOUR },
	{ "d day days", DAY },
	{ "w wk wks week weeks", 7 * DAY },
	{ "mo month months", 30 * DAY },
	{ "y yr yrs year years", 365 * DAY },
	{ 0 },
};

/* A quantity is a number and the word that follows it. */
struct quantity {
	uint64_t whole;
	double fraction;
	bool has_point;
	const char *unit;
	size_t unit_length;
};

/* Reads a quantity, and advances `*text` past it and the blanks around it. */
static bool quantity_take(const char **text, struct quantity *quantity)
{
	const char *at = *text + strspn(*text, WHITE_SPACE);
	size_t digits = strspn(at, DIGITS);

	errno = 0;
	*quantity = (struct quantity){ .whole = digits ? strtoull(at, NULL, 10) : 0,
				       .has_point = at[digits] == '.' };
	at += digits + quantity->has_point;
	for (double place = 10; isdigit((unsigned char)*at); digits++) {
		quantity->fraction += (*at++ - '0') / place;
		place *= 10;
	}
	quantity->unit = at + strspn(at, WHITE_SPACE);
	quantity->unit_length = strcspn(quantity->unit, WHITE_SPACE DIGITS ".,");
	at = quantity->unit + quantity->unit_length;
	*text = at + strspn(at, WHITE_SPACE);
	return digits && !errno;
}

/* Returns the factor of the quantity's unit, or 0 if the unit is not in @units. */
static uint64_t unit_find(const struct quantity *quantity, const struct unit *units)
{
	for (; units->names; units++) {
		for (const char *name = units->names; *name; name += strspn(name, " ")) {
			size_t length = strcspn(name, " ");

			if (length == quantity->unit_length &&
			    !strncasecmp(name, quantity->unit, length))
				return units->factor;
			name += length;
		}
	}
	return 0;
}

static bool quantity_scale(const struct quantity *quantity, uint64_t factor, uint64_t *value)
{
	uint64_t part = (uint64_t)(quantity->fraction * (double)factor + 0.5);

	return factor && !__builtin_mul_overflow(quantity->whole, factor, value) &&
	       !__builtin_add_overflow(*value, part, value);
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t min, uint64_t max,
			 uint64_t *result)
{
	struct quantity quantity;
	uint64_t value;

	if (!quantity_take(&text, &quantity) || *text)
		return false;

	uint64_t factor = quantity.unit_length ? unit_find(&quantity, units) : 1;

	if ((quantity.has_point && factor == 1) || !quantity_scale(&quantity, factor, &value) ||
	    value < min || value > max)
		return false;
	*result = value;
	return true;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	return parse_scaled(text, &(struct unit){ 0 }, min, max, number);
}

bool parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *size)
{
	return parse_scaled(text, size_units, min, max, size);
}

struct duration {
	uint64_t nanoseconds;
	bool has_unit;
	/* The unit, 'm' or 'M', if no other unit shows that it means minutes. Otherwise 0. */
	char ambiguous_m;
};

static bool duration_read(const char *text, struct duration *duration)
{
	uint64_t previous = UINT64_MAX;

	*duration = (struct duration){ 0 };
	do {
		bool is_first = previous == UINT64_MAX;
		struct quantity quantity;
		uint64_t value;

		if (!quantity_take(&text, &quantity))
			return false;
		duration->has_unit = quantity.unit_length;
		/* Only a number that stands alone may lack a unit: "1h30" is refused. */
		if (!duration->has_unit && (!is_first || *text))
			return false;

		uint64_t factor = duration->has_unit ? unit_find(&quantity, time_units) : SECOND;

		if (factor >= previous || !quantity_scale(&quantity, factor, &value) ||
		    value > CENTURY - duration->nanoseconds)
			return false;
		duration->nanoseconds += value;
		/*
		 * An "m" could mean months only if it is the last unit, and at most years precede
		 * it.
		 */
		duration->ambiguous_m = 0;
		if (factor == MINUTE && quantity.unit_length == 1 && previous > 30 * DAY)
			duration->ambiguous_m = *quantity.unit;
		previous = factor;
		text += *text == ',' && text[1];
	} while (*text);
	return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	struct duration duration;

	if (!duration_read(text, &duration) || duration.ambiguous_m == 'M')
		return false;
	*nanoseconds = duration.nanoseconds;
	return true;
}

bool parse_retention(const char *text, uint64_t *nanoseconds, const char **wanted)
{
	struct duration duration;

	if (!duration_read(text, &duration)) {
		*wanted = "a length of time such as 7d, 2w or \"36 hours\"";
	} else if (!duration.has_unit) {
		*wanted =
			"the unit too, such as 30d, since a number alone could be seconds or days";
	} else if (duration.ambiguous_m) {
		*wanted = MINUTES_OR_MONTHS;
	} else {
		*nanoseconds = duration.nanoseconds;
		return true;
	}
	return false;
}

const char *duration_wanted(const char *text, const char *otherwise)
{
	struct duration duration;

	return duration_read(text, &duration) && duration.ambiguous_m == 'M' ? MINUTES_OR_MONTHS
									     : otherwise;
}
