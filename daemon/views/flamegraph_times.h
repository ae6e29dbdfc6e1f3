/* Embeds the times of a profile's samples in its flame graph, for assets/times.js. */
#pragma once

#include <stdio.h>

#include "daemon/profile/profile.h"

/*
 * Writes the JSON member "times", with a comma before it. The profile must have times.
 * @stack_of_sample gives the page's index of each record's stack, which is below @stack_count.
 *
 * The page counts whole milliseconds from the profile's start. With @on_clock it counts from the
 * millisecond of the clock in which the profile starts, so that pages of overlapping ranges agree.
 */
void flamegraph_times_write(const struct profile *profile, const uint32_t *stack_of_sample,
			    size_t stack_count, bool on_clock, FILE *file);
