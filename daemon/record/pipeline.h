/*
 * The way of a sample from the kernel to a profile: capture, processes, unwinding, the tally.
 *
 * It has no loop of its own. Call pipeline_drain() whenever pipeline_fd() is readable,
 * and at least every PIPELINE_TICK; or less often, to save CPU, as BPF wakes us for what is urgent.
 */
#pragma once

#include "daemon/base/clock.h"
#include "daemon/profile/profile.h"
#include "daemon/record/register_stage.h"
#include "daemon/record/tally.h"
#include "daemon/sources/options.h"

#define PIPELINE_TICK (100 * MILLISECOND)

struct pipeline;

/* The samples of a stretch of time, and the account of them. */
struct window {
	struct tally tally;
	struct capture_counts counts;
	uint64_t date, duration; /* nanoseconds; the date since 1970 */
};

/* Processes are followed from now on; samples are taken once it is started. */
int pipeline_open(const struct capture_options *options, struct pipeline **result);
void pipeline_close(struct pipeline *pipeline);

static inline void pipeline_drop(struct pipeline **pipeline)
{
	pipeline_close(*pipeline);
}

int pipeline_fd(const struct pipeline *pipeline);
void pipeline_start(struct pipeline *pipeline);
void pipeline_drain(struct pipeline *pipeline);
/* Also drains: afterwards every sample that was taken is in the tallies or counted as lost. */
void pipeline_stop(struct pipeline *pipeline);

/* NULL unless the options ask for registers or sample lines. */
struct register_stage *pipeline_registers(const struct pipeline *pipeline);
struct capture_counts pipeline_counts(const struct pipeline *pipeline);
/* How many of the processes that it follows still run. */
size_t pipeline_count_running(struct pipeline *pipeline);

/* Each sample goes to every tally that has been added. They stay the caller's. */
void pipeline_add_tally(struct pipeline *pipeline, struct tally *tally);
void pipeline_remove_tally(struct pipeline *pipeline, const struct tally *tally);

/* Names what has been tallied. It supplies the kernel's names to @naming. */
struct profile *pipeline_window_profile(struct pipeline *pipeline, const struct window *window,
					struct symbolize_options naming);
