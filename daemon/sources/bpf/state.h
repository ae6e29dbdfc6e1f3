/* The state of the BPF source. source.c opens it, drain.c reads its ring, and sweep.c sweeps. */
#pragma once

#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/probes.h"
#include "daemon/sources/bpf/vectors.h"
#include "daemon/sources/bpf/wait_samples.h"
#include "daemon/sources/bpf/waits.h"
#include "daemon/sources/bpf/walker.h"
#include "daemon/sources/perf_event/cpu_events.h"

struct bpf_source {
	struct source source; /* its descriptor is an epoll of the rings and the timer */
	struct capture_options options;
	struct sample_type types[MAX_SAMPLE_VALUES];
	struct capture_counts counts; /* those that perf reports, and the samples of sweeps */

	struct cpu_events *events;
	struct sampler *sampler;
	struct vectors *vectors; /* NULL unless vector registers were asked for */
	struct walker *walker;	 /* NULL until an interpreter is met */
	struct probes *probes;	 /* NULL unless the mode has them, as are the waits */
	struct waits *waits;
	int timer;

	struct event_queue queue;
	struct live_processes processes;
	struct kernel_code *kernel;
	uint64_t last_cleanup, last_hotplug_check;
	/* CLOCK_MONOTONIC_COARSE. `sweep_start` is 0 between sweeps. */
	uint64_t drain_start, sweep_start, budgets_until;
	bool ring_was_half_full;

	struct wait_samples wait_samples;
	bool needs_trial;     /* the next drain begins with sweep_trial() */
	uint64_t waits_ended; /* if it is not 0, the next drain makes the last sweep, up to then */
	/* For a snapshot: the threads that it is of, and those of them that have their sample. */
	struct intern snapshot_threads, snapshot_done;

	struct record_parser parser;
	/* The first `in_use` samples are with the consumer. The others are kept to be reused. */
	ARRAY(struct parsed_sample *) samples;
	size_t in_use;
	struct sample_consumer *consumer; /* during a drain */
};
