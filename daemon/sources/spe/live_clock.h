/*
 * Relates the counter in SPE's timestamps to the clock of events, while recording.
 *
 * The conversion that the kernel publishes leads to perf's own clock, but our events use
 * CLOCK_MONOTONIC. So each drain reads the counter and that clock together. The records of a drain
 * lie between its reading and the previous one, and their times are interpolated.
 */
#pragma once

#include "daemon/sources/perf_data/clock.h"

/* Starts as zeros. */
struct live_clock {
	struct perf_clock conversion; /* known from the second reading on */
	uint64_t counter, time;	      /* the last reading */
};

void live_clock_update(struct live_clock *clock);
