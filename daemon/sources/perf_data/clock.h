/* Converts a hardware counter, as a trace's timestamps hold it, to the time of perf's records. */
#pragma once

#include <stdint.h>

/* The largest shift that the kernel uses. Smaller ones are scaled up to this one. */
#define PERF_CLOCK_SHIFT 32

/*
 * The conversion that struct perf_event_mmap_page describes, for a counter that does not wrap.
 * Arm's has at least 56 bits. A `multiplier` of 0 means that the conversion is not known.
 */
struct perf_clock {
	uint64_t zero, multiplier;
};

static inline uint64_t perf_clock_time(const struct perf_clock *clock, uint64_t counter)
{
	return clock->zero +
	       (uint64_t)((unsigned __int128)counter * clock->multiplier >> PERF_CLOCK_SHIFT);
}
