#include "daemon/sources/perf_event/periods.h"

#include <stdbool.h>
#include <stdlib.h>

/* The bounds of the slower timer's fraction of the rate. */
#define MIN_FRACTION 0.3
#define MAX_FRACTION 0.48
/* Loading the BPF programs takes several such periods, which makes the first tick's time random. */
#define MAX_TICK_PERIOD (20 * MILLISECOND)
/* The sum of waits is nearly exact, so most of the error in wall time is that of counting ticks. */
#define MAX_WALL_TICK_PERIOD (2 * MILLISECOND)
#define CHECKED_DENOMINATOR 200
#define MAX_PARTIAL_QUOTIENT 5
#define MIN_VARIED_PERIOD 16
#define MAX_CHECKED_FACTOR 4096

uint64_t ticks_per_sample(const struct capture_options *options)
{
	if (options->saves_interrupts || !event_is_clock(&options->event))
		return 1;
	return 1 + (capture_period(options) - 1) /
			   (options->mode == CAPTURE_WALL ? MAX_WALL_TICK_PERIOD : MAX_TICK_PERIOD);
}

/*
 * Whether the multiples of @ratio spread evenly over the unit interval. They bunch up if the ratio
 * is near a simple fraction, which shows as a large term in its continued fraction.
 */
static bool spreads_evenly(double ratio)
{
	double rest = ratio - (double)(uint64_t)ratio;

	for (uint64_t denominator = 1, previous = 0; denominator < CHECKED_DENOMINATOR;) {
		if (rest * (MAX_PARTIAL_QUOTIENT + 1) <= 1)
			return false;

		uint64_t term = (uint64_t)(1 / rest), next = term * denominator + previous;

		rest = 1 / rest - (double)term;
		previous = denominator;
		denominator = next;
	}
	return true;
}

/* Programs and users both like round rates, so the periods avoid simple multiples of @period. */
void timer_periods_choose(uint64_t period, uint64_t periods[TIMERS_PER_CPU])
{
	double fraction;

	do
		fraction = MIN_FRACTION + (MAX_FRACTION - MIN_FRACTION) * arc4random() / UINT32_MAX;
	while (!spreads_evenly(1 / fraction) || !spreads_evenly(1 / (1 - fraction)));

	periods[0] = (uint64_t)((double)period / (1 - fraction));
	periods[1] = (uint64_t)((double)period / fraction);
}

static bool has_small_factor(uint64_t number)
{
	for (uint64_t factor = 2; factor <= MAX_CHECKED_FACTOR && factor * factor <= number;
	     factor++) {
		if (number % factor == 0)
			return true;
	}
	return false;
}

uint64_t counter_period_choose(uint64_t period)
{
	if (period < MIN_VARIED_PERIOD)
		return period;

	uint64_t chosen = period - (uint64_t)((double)period / 32 * arc4random() / UINT32_MAX);

	while (has_small_factor(chosen))
		chosen--;
	return chosen;
}
