/*
 * The source of SPE samples from this machine's hardware.
 *
 * The driver hands over its data only when the buffer is half full or the event stops, so each
 * drain stops and restarts every event. With one event for each task, that would cost two
 * interrupts for every thread on every CPU. So there is one event for each CPU, and the records of
 * other tasks are dropped here.
 */
#pragma once

#include "daemon/process/live_processes.h"
#include "daemon/sources/options.h"
#include "daemon/sources/spe/live_clock.h"
#include "daemon/sources/spe/pmu.h"
#include "daemon/sources/spe/timeline.h"

#define SPE_DEFAULT_RING_SIZE (4 << 20)

struct spe_capture {
	struct spe_source spe;
	struct spe_faults faults;
	bool has_late_cpus;   /* a CPU came online after the start */
	bool has_failed_cpus; /* such a CPU could not be opened */

	/* The remaining fields are private. */
	const struct capture_options *options;
	const struct spe_pmus *pmus;
	struct spe_timeline timeline;
	struct live_processes processes;
	struct live_clock clock;
	int cgroup; /* -1 for none */
	struct spe_cpu *cpus;
	int cpu_count;
	struct task_queue queue;
	uint64_t queued_records;
	bool has_started, has_stopped;
	bool command_runs; /* the command has run its exec */
	uint64_t last_sweep;
};

/*
 * Uses the targets and the ring size in @options. Both @options and @pmus must outlive the capture.
 * Close it through its struct source.
 */
int spe_capture_open(const struct capture_options *options, const struct spe_pmus *pmus,
		     struct spe_capture **result);
