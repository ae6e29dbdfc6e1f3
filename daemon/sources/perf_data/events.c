#include "daemon/sources/perf_data/events.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/base/clock.h"
#include "daemon/base/error.h"

/* The letters that perf-list(1) allows after an event's name and a colon. */
#define MODIFIERS "ukhIGHpPSDWebR"
/* No real period comes near this. It takes 2^23 such samples to overflow a sum. */
#define MAX_PERIOD (INT64_C(1) << 40)

static bool is_clock(const struct perf_event_attr *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						     event->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* perf writes the names last, so a file that is cut off has none. */
static char *name_make(const struct perf_attribute *attribute)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references",
					 "cache-misses", "branches", "branch-misses",
					 "bus-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults",
					 "context-switches", "cpu-migrations", "minor-faults",
					 "major-faults" },
	};
	uint64_t config = attribute->whole.config;

	if (attribute->name)
		return allocated(strdup(attribute->name));
	if (attribute->type < ARRAY_SIZE(names) && config < ARRAY_SIZE(names[0]))
		return allocated(strdup(names[attribute->type][config]));
	return string_format("event-%" PRIu32 "-0x%" PRIx64, attribute->type, config);
}

static bool is_taken(const struct perf_events *events, const char *name)
{
	for (size_t i = 0; i < events->type_count; i++) {
		if (!strcasecmp(events->types[i].name, name))
			return true;
	}
	return false;
}

/*
 * perf adds modifiers by itself, such as :u for a user other than root. They are left out unless
 * they tell two events apart, so that such recordings can be merged and compared.
 */
static char *type_name_make(const struct perf_events *events,
			    const struct perf_attribute *attribute)
{
	scoped_free char *whole = name_make(attribute);
	scoped_free char *plain = allocated(strdup(is_clock(&attribute->whole) ? "cpu" : whole));
	char *slash = strchr(plain, '/'), *colon = strrchr(plain, ':');

	if (colon && colon > plain && !colon[1 + strspn(colon + 1, MODIFIERS)])
		*colon = '\0';
	/* Settings follow a generic event, as in cycles/period=9/, but are the name of a PMU's. */
	if (slash && slash > plain && attribute->type <= PERF_TYPE_HW_CACHE &&
	    slash[1 + strcspn(slash + 1, ",/=")] == '=')
		*slash = '\0';
	if (!is_taken(events, plain))
		return take(plain);
	return is_taken(events, whole) ? string_format("%s#%zu", whole, events->type_count)
				       : take(whole);
}

int perf_events_init(struct perf_events *events, const struct perf_header *header, const char *name)
{
	events->types[events->type_count++] = (struct sample_type){ "samples", "count" };
	events->has_times = true;
	array_for_each(attribute, &header->attributes) {
		const struct perf_event_attr *event = &attribute->whole;
		bool is_dummy =
			event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY;

		array_append(&events->type_of_attribute, is_dummy ? 0 : events->type_count);
		if (is_dummy)
			continue;
		if (events->type_count > PERF_MAX_EVENTS)
			return error_set(E2BIG, "%s has more than %d events; record fewer", name,
					 PERF_MAX_EVENTS);

		struct sample_type type = { type_name_make(events, attribute),
					    is_clock(event) ? "nanoseconds" : "count" };

		if (events->type_count == 1)
			events->first = *event;
		events->types[events->type_count++] = type;
		events->has_stacks |=
			!!(event->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
		events->has_times &= !!(event->sample_type & PERF_SAMPLE_TIME);
	}
	if (events->type_count == 1)
		return error_set(ENODATA,
				 "%s has no event that takes samples; make it with `perf record`",
				 name);
	return 0;
}

void perf_events_deinit(struct perf_events *events)
{
	for (size_t i = 1; i < events->type_count; i++)
		free((char *)events->types[i].name);
	free(events->type_of_attribute.items);
	intern_deinit(&events->counters);
	free(events->totals.items);
}

static size_t type_of(const struct perf_events *events, const struct perf_header *header,
		      const struct perf_attribute *attribute)
{
	size_t index = attribute ? (size_t)(attribute - header->attributes.items) : SIZE_MAX;

	return index < events->type_of_attribute.count ? events->type_of_attribute.items[index] : 0;
}

/* An inherited event has one id, but counts for each thread by itself. */
static uint64_t counter_advance(struct perf_events *events, const struct sample_fields *fields,
				uint64_t id, uint64_t total)
{
	uint64_t key[] = { id, fields->attribute->whole.inherit ? fields->tid : 0 };
	uint32_t counter = intern_add(&events->counters, key, sizeof(key));

	if (counter == events->totals.count)
		array_append(&events->totals, 0);

	uint64_t last = take_replacing(events->totals.items[counter], total);

	return total >= last ? total - last : total;
}

size_t perf_events_weigh(struct perf_events *events, const struct perf_header *header,
			 const struct sample_fields *fields, int64_t *values)
{
	size_t own = type_of(events, header, fields->attribute);
	struct cursor counters = fields->counters;

	memset(values, 0, events->type_count * sizeof(*values));
	values[own] = (int64_t)MIN(fields->period, MAX_PERIOD);
	while (cursor_left(&counters)) {
		uint64_t total = cursor_uint(&counters, 8), id = cursor_uint(&counters, 8);
		size_t type = type_of(events, header, perf_header_attribute(header, id));
		uint64_t rise = type ? counter_advance(events, fields, id, total) : 0;

		values[type] = (int64_t)MIN(rise, MAX_PERIOD);
		cursor_take(&counters, fields->counter_size - 16);
	}
	values[0] = 1;
	return own;
}

uint64_t perf_events_period(const struct perf_events *events)
{
	const struct perf_event_attr *event = &events->first;

	if (!event->freq)
		return MIN(event->sample_period, MAX_PERIOD);
	return is_clock(event) && event->sample_freq ? SECOND / event->sample_freq : 0;
}
