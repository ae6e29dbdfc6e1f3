/* What a live source samples, and how. What happens to the samples is in record/pipeline.h. */
#pragma once

#include "bpf/abi.h"
#include "daemon/base/clock.h"
#include "daemon/os/procfs.h"
#include "daemon/sources/perf_event/event_name.h"
#include "daemon/sources/registers/catalog.h"

#define MIN_STACK 256
#define DEFAULT_MAX_STACK (1 << 20)
#define MAX_RING_SIZE (1 << 30)
/* How often an event other than a clock overflows cannot be known in advance. */
#define GUESSED_EVENT_RATE 4000

/* What the samples are of. */
enum capture_mode {
	CAPTURE_EVENT,	  /* a perf event */
	CAPTURE_WALL,	  /* a clock, and waits */
	CAPTURE_SNAPSHOT, /* each thread once, at the source's first sweep; no children */
	CAPTURE_PROBE,
	CAPTURE_MEMORY,
};

struct probe;

struct capture_options {
	enum capture_mode mode;
	/* For the last two modes: see probe_use(). */
	const struct probe *probe;
	bool keeps_costly_probe;

	enum scope scope;
	struct pid_list ids; /* the command's pid, or the processes or threads asked for */
	const char *cgroup;

	struct event_choice event;
	uint64_t frequency, period; /* one of them is 0 */
	uint64_t max_stack;
	uint64_t ring_size; /* 0 to size it from the rate */
	bool kernel_frames;
	bool runtimes; /* save the frames of interpreters */
	/* This set is about to start, so load the walker for it before sampling begins. */
	uint32_t expected_interpreters;

	bool reads_registers; /* samples carry the interrupted state, and also these: */
	struct register_list registers;

	/* Enforce budgets as soon as samples are a second late, even if none would be lost. */
	bool limits_lag;
	/*
	 * Close the files of programs that have no samples, so that they do not block an unmount.
	 */
	bool closes_idle_files;
	/* Prepare to read hidden pages even if nothing hides any now: see pages_may_be_hidden(). */
	bool expects_hidden_pages;
	/* Let slow timers tick only once for each sample: see ticks_per_sample(). */
	bool saves_interrupts;
};

/* Samples a second on a busy CPU. */
static inline uint64_t capture_rate(const struct capture_options *options)
{
	if (options->frequency)
		return options->frequency;
	return event_is_clock(&options->event) ? SECOND / options->period : GUESSED_EVENT_RATE;
}

static inline bool capture_has_waits(const struct capture_options *options)
{
	return options->mode == CAPTURE_WALL || options->mode == CAPTURE_SNAPSHOT;
}

/* The mean distance of two samples, in nanoseconds or events; 0 if it follows from a rate. */
static inline uint64_t capture_period(const struct capture_options *options)
{
	if (options->period || !event_is_clock(&options->event))
		return options->period;
	return SECOND / options->frequency;
}
