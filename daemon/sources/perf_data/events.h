/* The events of a recording as sample types, and the values that each sample has of them. */
#pragma once

#include "daemon/sources/perf_data/sample_fields.h"
#include "daemon/sources/source.h"

/* Each distinct stack has a value for each event. */
#define PERF_MAX_EVENTS 64

/* Starts as zeros. */
struct perf_events {
	/* The first type is samples/count, and each event that can have samples follows. */
	struct sample_type types[1 + PERF_MAX_EVENTS];
	size_t type_count;
	ARRAY(uint8_t) type_of_attribute; /* 0 for an event that only reports on tasks */
	struct perf_event_attr first;
	bool has_stacks, has_times;

	struct intern counters;
	ARRAY(uint64_t) totals; /* the last that each counter has shown */
};

int perf_events_init(struct perf_events *events, const struct perf_header *header,
		     const char *name);
void perf_events_deinit(struct perf_events *events);

/* Fills in @values, one for each type. Returns the type of the sample's own event, or 0 for none.
 */
size_t perf_events_weigh(struct perf_events *events, const struct perf_header *header,
			 const struct sample_fields *fields, int64_t *values);

/* The period of the first event, or 0 if the kernel varied it to keep a frequency. */
uint64_t perf_events_period(const struct perf_events *events);
