/*
 * Gives the samples of a run with waits their values and their state.
 *
 * A long wait is reported several times: by each sweep that finds it, and at its end. Each report
 * is charged only for the time since the one before.
 */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/bpf/sample_record.h"

enum {
	SAMPLE_CPU = SAMPLE_WEIGHT,
	SAMPLE_OFF_CPU,
	SAMPLE_WALL,
	WALL_VALUE_COUNT,
};

/* The waits that one sweep has charged. It starts as zeros. */
struct charged_waits {
	struct intern waits;
	uint64_t until;
};

struct wait_samples {
	struct kernel_code *kernel;
	bool kernel_frames;
	struct bytes labels[STATE_COUNT];
	/* The latest sweep comes first. The record of a wait's end may be late by one sweep. */
	struct charged_waits sweeps[3];
};

extern const struct sample_type wall_types[WALL_VALUE_COUNT];

void wait_samples_init(struct wait_samples *samples, struct kernel_code *kernel,
		       bool kernel_frames);
void wait_samples_deinit(struct wait_samples *samples);

/* The open waits that follow are charged up to @until. */
void wait_samples_begin_sweep(struct wait_samples *samples, uint64_t until);

/* Completes any sample of the run. It returns false if the record is not valid. */
bool wait_samples_complete(struct wait_samples *samples, struct parsed_sample *parsed);
