/*
 * Live SPE: each CPU's event and buffers, drained into a timeline. Use it as one does a pipeline.
 *
 * Events are per CPU, and other tasks' records are dropped here. The driver hands data over only
 * when its buffer is half full or its event stops, so each drain stops and restarts them all; with
 * events per task, that would cost two interrupts for every thread on every CPU.
 */
#pragma once

#include "daemon/sources/options.h"
#include "daemon/sources/spe/pmu.h"
#include "daemon/sources/spe/timeline.h"

#define SPE_DEFAULT_RING_SIZE (4 << 20)

/* Starts as zeros. */
struct spe_capture {
	struct spe_timeline timeline;
	struct spe_faults faults;
	int epoll;
	uint64_t started, stopped; /* CLOCK_MONOTONIC */
	uint64_t start_date;
	bool late_cpus,
		failed_cpus; /* some came online after the start, or could not be opened then */

	const struct capture_options *options;
	const struct spe_pmus *pmus;
	int cgroup; /* -1 for none */
	struct spe_cpu *cpus;
	int cpu_count;
	struct task_queue queue;
	uint64_t arrivals;
	bool enabled, command_runs;
	uint64_t last_counter, last_time, last_sweep;
};

/* Of @options it uses the targets and the ring's size. Both it and @pmus must outlive the capture.
 * Close it in either case. */
int spe_capture_open(struct spe_capture *capture, const struct capture_options *options,
		     const struct spe_pmus *pmus);
void spe_capture_close(struct spe_capture *capture);

/* These take a struct spe_capture. */
void spe_capture_start(void *context);
void spe_capture_drain(void *context);
void spe_capture_stop(void *context);
size_t spe_capture_count_running(void *context);
