/*
 * The page gets a list of events in order of time. An event is one sample, unless there are too
 * many. Then time is divided into steps, and the samples of one stack that start and end in the
 * same steps become one event, which lasts for all of those steps. The page divides it as it
 * divides a wait.
 */
#include "daemon/views/flamegraph_times.h"

#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/profile/times.h"
#include "daemon/views/flamegraph_numbers.h"

/* The page passes over all events when a filter changes, and keeps about 50 bytes for each. */
enum {
	MAX_EVENTS = 2000000,
	MAX_EVENT_VALUES = 4 * MAX_EVENTS
};

struct event {
	uint64_t start;	 /* in milliseconds from the origin */
	uint64_t length; /* in nanoseconds */
	uint32_t stack;
};

struct timeline {
	const struct profile *profile;
	const uint32_t *stack_of_sample;
	size_t stack_count;
	struct sample_times times;
	int64_t origin;
	uint64_t duration; /* in milliseconds; every event ends within it */
	uint64_t step;	   /* in milliseconds; 0 while each sample is an event */
	ARRAY(struct event) events;
	uint32_t *event_of_time;
};

static uint64_t units_covering(uint64_t amount, uint64_t unit)
{
	return amount / unit + (amount % unit != 0);
}

static struct event exact_event(const struct timeline *timeline, const struct sample_time *time)
{
	return (struct event){
		.start = ((uint64_t)time->time - (uint64_t)timeline->origin) / MILLISECOND,
		.length = profile_time_weight(timeline->profile, time)->length,
		.stack = timeline->stack_of_sample[time->sample],
	};
}

/* Returns the first millisecond after @event. */
static uint64_t event_end(struct event event)
{
	return event.start + (units_covering(event.length, MILLISECOND) ?: 1);
}

static void span_find(struct timeline *timeline, bool on_clock)
{
	const struct profile *profile = timeline->profile;
	int64_t start = profile->time;

	if (timeline->times.count && timeline->times.items[0].time < start)
		start = timeline->times.items[0].time;
	timeline->origin = on_clock && start > 0 ? start - start % (int64_t)MILLISECOND : start;
	if (profile->duration > 0)
		timeline->duration = units_covering(
			profile_end(profile) - (uint64_t)timeline->origin, MILLISECOND);
	array_for_each(time, &timeline->times) {
		uint64_t end = event_end(exact_event(timeline, time));

		if (end > timeline->duration)
			timeline->duration = end;
	}
}

static struct event coarse_event(const struct timeline *timeline, struct event event)
{
	uint64_t end = units_covering(event_end(event), timeline->step) * timeline->step;

	event.start -= event.start % timeline->step;
	event.length =
		((end < timeline->duration ? end : timeline->duration) - event.start) * MILLISECOND;
	return event;
}

/* Makes the events for the present step. Returns false if there would be more than @limit. */
static bool events_make(struct timeline *timeline, size_t limit)
{
	/* For each stack, this holds the number of events up to and including its latest. */
	scoped_free uint32_t *latest = new_array(uint32_t, timeline->stack_count);

	timeline->events.count = 0;
	for (size_t i = 0; i < timeline->times.count; i++) {
		struct event event = exact_event(timeline, &timeline->times.items[i]);
		const struct event *last = NULL;

		if (timeline->step) {
			event = coarse_event(timeline, event);
			if (latest[event.stack])
				last = &timeline->events.items[latest[event.stack] - 1];
		}
		if (!last || last->start != event.start || last->length != event.length) {
			if (timeline->events.count == limit)
				return false;
			array_append(&timeline->events, event);
			latest[event.stack] = timeline->events.count;
		}
		timeline->event_of_time[i] = latest[event.stack] - 1;
	}
	return true;
}

/* Steps grow as 1, 2, 5, 10. One that covers the profile leaves one event for each stack. */
static void events_fit(struct timeline *timeline)
{
	size_t width = timeline->profile->sample_types.count;
	size_t limit =
		width * MAX_EVENTS > MAX_EVENT_VALUES ? MAX_EVENT_VALUES / width : MAX_EVENTS;

	if (limit < timeline->stack_count)
		limit = timeline->stack_count;
	for (int round = 0; !events_make(timeline, limit); round++)
		timeline->step = round % 3 == 2 ? timeline->step * 5 / 2 : timeline->step * 2 ?: 1;
}

/* Returns, for each event, its length and then its value of each type. The caller frees them. */
static int64_t *weights_make(const struct timeline *timeline)
{
	size_t width = 1 + timeline->profile->sample_types.count;
	int64_t *weights = new_array(int64_t, timeline->events.count * width);

	for (size_t id = 0; id < timeline->events.count; id++)
		weights[id * width] = (int64_t)timeline->events.items[id].length;
	for (size_t column = 1; column < width; column++) {
		scoped_free int64_t *values =
			profile_time_values(timeline->profile, &timeline->times, column - 1);

		for (size_t i = 0; i < timeline->times.count; i++) {
			int64_t *sum = &weights[timeline->event_of_time[i] * width + column];

			*sum = value_add(*sum, values[i]);
		}
	}
	return weights;
}

static void events_write(const struct timeline *timeline, FILE *file)
{
	size_t width = 1 + timeline->profile->sample_types.count;
	scoped_free int64_t *weights = weights_make(timeline);
	scoped(intern_deinit) struct intern distinct = { 0 };
	uint64_t previous = 0;

	fprintf(file, ",\"count\":%zu,\"events\":\"", timeline->events.count);
	for (size_t id = 0; id < timeline->events.count; id++) {
		const struct event *event = &timeline->events.items[id];

		page_number_write(file, event->start - take_replacing(previous, event->start));
		page_number_write(file, event->stack);
		page_number_write(file, intern_add(&distinct, &weights[id * width],
						   width * sizeof(*weights)));
	}
	fprintf(file, "\",\"weightCount\":%zu,\"weights\":\"", intern_count(&distinct));
	for (size_t id = 0; id < intern_count(&distinct); id++) {
		const int64_t *weight = intern_key(&distinct, id);

		page_number_write(file, weight[0]);
		for (size_t column = 1; column < width; column++)
			page_value_write(file, weight[column]);
	}
	putc('"', file);
}

static void timeline_deinit(struct timeline *timeline)
{
	free(timeline->times.items);
	free(timeline->events.items);
	free(timeline->event_of_time);
}

void flamegraph_times_write(const struct profile *profile, const uint32_t *stack_of_sample,
			    size_t stack_count, bool on_clock, FILE *file)
{
	scoped(timeline_deinit) struct timeline timeline = {
		.profile = profile,
		.stack_of_sample = stack_of_sample,
		.stack_count = stack_count,
		.times = profile_times_in_order(profile),
		.event_of_time = new_array(uint32_t, profile->times.list.count),
	};

	span_find(&timeline, on_clock);
	events_fit(&timeline);
	fprintf(file,
		",\n\"times\":{\"origin\":%" PRId64 ",\"duration\":%" PRIu64 ",\"step\":%" PRIu64,
		profile->time > 0 ? timeline.origin / (int64_t)MILLISECOND : 0, timeline.duration,
		timeline.step);
	events_write(&timeline, file);
	putc('}', file);
}
