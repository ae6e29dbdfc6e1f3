/* What to capture, and the account of what was not delivered. */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/clock.h"
#include "daemon/os/procfs.h"
#include "daemon/sources/perf_event/event_name.h"
#include "daemon/sources/registers/catalog.h"
#include "unwind/policy.h"

#define DEFAULT_MAX_STACK (1 << 20)
#define MAX_RING_SIZE (1 << 30)

struct capture_options {
	enum scope scope;
	struct pid_list ids; /* the command's pid, or the processes or threads asked for */
	const char *cgroup;

	struct event_choice event;
	uint64_t frequency, period; /* one of them is 0 */
	uint64_t max_stack;
	uint64_t ring_size; /* 0 to size it from the rate */
	bool kernel_frames;
	/* Then a lag matters even if it costs no samples, memory is level, and idle files go. */
	bool is_always_on;
	struct unwind_policy unwinding;
	uint64_t threads; /* that unwind; 0 to choose from the rate */

	struct register_list registers;
	bool register_labels, sample_lines; /* where they go; with neither, none is read */
};

/* Samples a second on a busy CPU. How often an event other than a clock overflows, we can only
 * guess. */
static inline uint64_t capture_rate(const struct capture_options *options)
{
	return options->frequency
		       ?: event_is_clock(&options->event) ? SECOND / options->period
							  : 4000;
}

/* The mean distance of two samples, in nanoseconds or events; 0 if it follows from a rate. */
static inline uint64_t capture_period(const struct capture_options *options)
{
	if (options->period || !event_is_clock(&options->event))
		return options->period;
	return SECOND / options->frequency;
}

struct capture_counts {
	uint64_t samples; /* taken, whether or not they were delivered */
	uint64_t ring_full;
	uint64_t skipped; /* due, but not taken: see skipped_ticks_count() */
	uint64_t tasks_missed;
	uint64_t throttles;
	uint64_t mapping_records_lost;
};
