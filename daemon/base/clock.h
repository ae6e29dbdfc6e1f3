/*
 * Reads the system's clocks. All times are in nanoseconds. Samples and mapping records are stamped
 * with CLOCK_MONOTONIC.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static inline uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t clock_now(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return nanoseconds(now);
}

static inline uint64_t monotonic_now(void)
{
	return clock_now(CLOCK_MONOTONIC);
}
