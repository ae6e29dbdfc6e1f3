/* From the counter in SPE's timestamps to the nanoseconds of perf's records. */
#pragma once

#include <stdint.h>

/* The largest that the kernel uses. */
#define SPE_CLOCK_SHIFT 32

/*
 * As struct perf_event_mmap_page describes it, but for a counter that never wraps: Arm's has at
 * least 56 bits. A `multiplier` of 0 means that the clock is not known.
 */
struct spe_clock {
	uint64_t zero, multiplier;
};

static inline uint64_t spe_clock_time(const struct spe_clock *clock, uint64_t counter)
{
	return clock->zero +
	       (uint64_t)((unsigned __int128)counter * clock->multiplier >> SPE_CLOCK_SHIFT);
}
