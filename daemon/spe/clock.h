/* From the counter in SPE's timestamps to the nanoseconds of perf's records. */
#pragma once

#include <stdint.h>

/* As struct perf_event_mmap_page describes it. A `multiplier` of 0 means that it is not known. */
struct spe_clock {
	uint64_t zero, multiplier;
	unsigned int shift;    /* below 64 */
	uint64_t cycles, mask; /* for a counter that wraps: a recent reading, and its bits */
};

static inline uint64_t spe_clock_time(const struct spe_clock *clock, uint64_t counter)
{
	unsigned __int128 cycles = clock->cycles + ((counter - clock->cycles) & clock->mask);

	return clock->zero + (uint64_t)(cycles * clock->multiplier >> clock->shift);
}
