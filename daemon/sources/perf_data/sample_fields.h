/* The fields of a PERF_RECORD_SAMPLE. linux/perf_event.h has the layout. */
#pragma once

#include "daemon/sources/perf_data/header.h"

/* The cursors lead into the record. A field that the event lacks is 0 or empty, and an id -1. */
struct sample_fields {
	const struct perf_attribute *attribute;
	uint64_t ip, time, period, cgroup;
	pid_t pid, tid;
	uint32_t cpu;

	/* With `-e '{a,b}:S'`, a sample has the running totals of a group's events. */
	struct cursor counters; /* each starts with its total and its event's id */
	size_t counter_size;

	struct cursor chain;
	uint64_t register_abi;
	struct cursor registers, stack;
	bool stack_cut; /* the stack filled all the room that perf gave it */
};

/* Returns false if the sample belongs to no known event, or is shorter than its event says. */
bool sample_fields_parse(const struct perf_header *header, struct cursor body,
			 struct sample_fields *fields);
