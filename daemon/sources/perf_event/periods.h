/*
 * Chooses the periods of perf events so that samples cannot fall into step with a program.
 *
 * One timer at 100 Hz interrupts a loop of 100 Hz at the same place every time. BPF cannot vary a
 * timer, and each change from user space interrupts the CPU and starts the period anew. So each CPU
 * has two timers, whose rates add up to the one that was asked for and are drawn at random.
 */
#pragma once

#include "daemon/sources/options.h"

/*
 * A timer first fires after a whole period, so slow timers would miss a short command altogether.
 * They therefore tick this many times for each sample, and BPF picks one of those ticks at random.
 * The service runs for long, and so sets `saves_interrupts`.
 */
uint64_t ticks_per_sample(const struct capture_options *options);

/* Stores the periods of timers that together tick once in @period. See timer_index(). */
void timer_periods_choose(uint64_t period, uint64_t periods[TIMERS_PER_CPU]);

/*
 * Hardware counters are too scarce to use two for each CPU. Returns a random number near @period
 * that has no small factor, and so has none in common with the length of a loop.
 */
uint64_t counter_period_choose(uint64_t period);
