/*
 * The figures of /metrics, in memory that all of the service's processes share. Counters outlive
 * reloads. The server can write here, so nothing that is read here may be an index or a size.
 */
#pragma once

#include <stdint.h>

#include "unwind/status.h"

enum sample_loss {
	LOSS_RING_FULL,
	LOSS_WRITE_FAILED,
	LOSS_WRITER_BUSY, /* an interval outgrew its memory during the write of the one before */
	LOSS_SKIPPED,	  /* due, but the kernel did not run the sampler */
	LOSS_COUNT,
};

enum push_outcome {
	PUSH_ACCEPTED,
	PUSH_DEFERRED,
	PUSH_REFUSED,
	PUSH_OUTCOME_COUNT,
};

enum push_drop {
	DROP_REFUSED,
	DROP_EXPIRED,
	DROP_UNREADABLE,
	DROP_COUNT,
};

typedef _Atomic uint64_t figure;

struct status {
	figure heartbeat; /* CLOCK_MONOTONIC, when capture last drained its rings */
	figure start_date;
	figure children_cpu;   /* nanoseconds, of those that have ended */
	figure cpu_reported;   /* the highest total that /metrics has given */
	figure runner;	       /* the pid of the child that runs errands, or 0 */
	figure broker;	       /* the pid of the server's broker */
	figure resident_bytes; /* of the root processes, which hidepid hides from the server */

	figure taken, written, lost[LOSS_COUNT], unwound[UNWIND_STATUS_COUNT];
	figure throttles, mapping_records_lost, tasks_missed;

	figure store_writes, store_failures, store_deletions, store_files, store_bytes;
	figure last_write_date;
	figure store_failures_in_a_row; /* 0 once a write has succeeded */
	figure store_error;	   /* errno of the last write; 0 if it succeeded or was killed */
	figure store_writer_start; /* CLOCK_MONOTONIC; 0 while no profile is being written */
	figure reload_failures;

	figure push_requests[PUSH_OUTCOME_COUNT], push_dropped[DROP_COUNT];
	figure push_samples, push_backlog, last_push_date;
};

/* @fd is a memfd, which this sizes. Ends the program on failure, as allocation does. */
struct status *status_map(int fd);
