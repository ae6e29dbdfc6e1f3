#include "daemon/sources/spe/live_clock.h"

#include "daemon/base/clock.h"
#include "daemon/process/event.h"

/* An interrupt can fall between the two reads, so the tightest of several tries is used. */
#define READ_TRIES 3

/* SPE's timestamps hold the virtual counter while PMSCR_EL1.PCT is 0. */
static uint64_t counter_read(void)
{
#ifdef __aarch64__
	uint64_t counter;

	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(counter) : : "memory");
	return counter;
#else
	return monotonic_now();
#endif
}

void live_clock_update(struct live_clock *clock)
{
	uint64_t counter = 0, time = 0, best = UINT64_MAX;

	for (int i = 0; i < READ_TRIES; i++) {
		uint64_t before = counter_read(), now = event_clock_now();
		uint64_t spread = counter_read() - before;

		if (spread < best) {
			best = spread;
			counter = before + spread / 2;
			time = now;
		}
	}
	if (clock->time && counter > clock->counter && time > clock->time) {
		unsigned __int128 elapsed = time - clock->time;
		struct perf_clock slope = { .multiplier = (elapsed << PERF_CLOCK_SHIFT) /
							  (counter - clock->counter) };

		clock->conversion = (struct perf_clock){ time - perf_clock_time(&slope, counter),
							 slope.multiplier };
	}
	clock->counter = counter;
	clock->time = time;
}
